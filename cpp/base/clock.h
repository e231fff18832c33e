#pragma once

#include <chrono>

namespace m3d {

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;
using Micros = std::chrono::microseconds;

inline constexpr Deadline kNever = Deadline::max();

}  // namespace m3d
