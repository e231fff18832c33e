// Chooses how one copy is made.
#pragma once

#include <optional>

#include "backend/backend.h"

namespace m3d {

enum class Route : uint8_t { kDirect, kKernel, kStaged, kHost };
inline constexpr std::array kRouteNames{"direct", "kernel", "staged", "host"};

constexpr bool usesHostThreads(Route route) {
  return route == Route::kStaged || route == Route::kHost;
}

struct Choice {
  Route route;
  const char* reason;
  Side hostSide = kSrc;  // Of a staged copy.
};

struct Router {
  const Backend* backend;
  // Keeps host threads out wherever the device can reach both sides by itself.
  bool deviceOnly = false;
  std::optional<Route> forced;

  bool reaches(const Memory* memory) const {
    return memory == nullptr ||
           (memory->allocation && memory->allocation->backend.get() == backend);
  }
  // `batched` says that other copies could share a launch with this one.
  Choice choose(const Copy& copy, bool batched) const;
};

std::optional<PitchedCopy> asPitched(const Copy& copy);

}  // namespace m3d
