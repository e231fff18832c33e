// Turns a copy into arguments of the kernel in kernel.h.
#pragma once

#include "core/copy.h"
#include "core/tuning.h"

namespace m3d {

// Keeps the kernel's item indices under 2^31.
inline constexpr uint64_t kMaxLaunchBytes = 1024 * kMiB;

struct Launch {
  explicit Launch(const Copy& copy);

  // Whether a launch of its own takes a thread per item (moveWideItem), in place of `blocks`.
  bool isWide() const {
    const bool wideWords = shape.mode == kernel::Mode::kWords && shape.wordBytes == 16;
    return (wideWords || shape.mode == kernel::Mode::kRealign) && shape.rank <= kernel::kWideRank;
  }

  kernel::Shape shape{};
  kernel::Addresses at{};
  uint32_t blocks = 0;
  uint32_t sharedBytes = 0;
};

}  // namespace m3d
