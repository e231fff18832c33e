// Turns a copy into arguments of the kernel in kernel.h.
#pragma once

#include "core/copy.h"
#include "core/tuning.h"

namespace m3d {

// Keeps the kernel's item indices under 2^31.
inline constexpr uint64_t kMaxLaunchBytes = 1024 * kMiB;

struct Launch {
  explicit Launch(const Copy& copy);

  kernel::Shape shape{};
  kernel::Addresses at{};
  uint32_t blocks = 0;
  uint32_t simpleBlocks =
      0;  // In place of `blocks`, if it is simple (kernel.h) and launched alone.
  uint32_t sharedBytes = 0;
};

}  // namespace m3d
