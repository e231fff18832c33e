// Chooses how one copy is made.
#pragma once

#include <optional>

#include "backend/backend.h"
#include "copy/copy.h"

namespace m3d {

enum class Route : uint8_t { kDirect, kKernel, kStaged, kHost };
inline constexpr std::array kRouteNames{"direct", "kernel", "staged", "host"};

constexpr bool usesHostThreads(Route route) {
  return route == Route::kStaged || route == Route::kHost;
}

// The backend that reads the source, and the one that writes the destination. Null stands for host
// threads. A staged copy has two that differ.
using Movers = std::array<const Backend*, 2>;

struct Choice {
  Route route;
  const char* reason;
  Movers movers;
};

struct Router {
  // That of the copy's stream. Another takes over where only that one can reach the memory.
  const Backend* backend;
  // Keeps host threads out wherever the device can reach both sides by itself.
  bool deviceOnly = false;
  std::optional<Route> forced;

  // `batched` says that other copies could share a launch with this one.
  Choice choose(const Copy& copy, bool batched) const;

  bool operator==(const Router&) const = default;
};

std::optional<PitchedCopy> asPitched(const Copy& copy);

}  // namespace m3d
