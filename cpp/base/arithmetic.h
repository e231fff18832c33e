#pragma once

#include <bit>
#include <cstdint>

namespace m3d {

inline constexpr uint64_t kKiB = 1024;
inline constexpr uint64_t kMiB = 1024 * kKiB;

constexpr uint64_t ceilDiv(uint64_t value, uint64_t unit) { return (value + unit - 1) / unit; }
constexpr uint64_t roundUp(uint64_t value, uint64_t unit) { return ceilDiv(value, unit) * unit; }
constexpr uint32_t ceilLog2(uint64_t value) { return std::bit_width(value - 1); }
constexpr uint64_t magnitude(int64_t value) { return value < 0 ? -value : value; }

}  // namespace m3d
