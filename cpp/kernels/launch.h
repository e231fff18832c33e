// Turns a copy into arguments of the kernel in kernel.h.
#pragma once

#include "base/tuning.h"
#include "geometry/layout.h"
#include "kernels/shape.h"

namespace m3d {

// The unit in which the GPU reads and writes its memory.
inline constexpr uint64_t kSectorBytes = 32;
// Keeps the kernel's item indices under 2^31.
inline constexpr uint64_t kMaxLaunchBytes = 1024 * kMiB;

// How the kernel reaches one side of a copy.
struct KernelEnd {
  kernel::Access access;
  bool overLink;    // It is pinned host memory.
  bool hasAtomics;  // It is this GPU's own linear memory.
  uint64_t object;  // The surface of an array, or the pattern of a fill.

  bool operator==(const KernelEnd&) const = default;
};
using KernelEnds = std::array<KernelEnd, 2>;

struct Launch {
  Launch(const Layout& copy, const KernelEnds& ends);

  // The mode, such as "tiles" or "simple words".
  std::string toString() const;

  bool permutes() const { return shape.mode == kernel::Mode::kPermute; }
  // The same shape serves at addresses that are moved by multiples of this.
  uint64_t grain() const { return permutes() ? 16 : shape.wordBytes; }

  kernel::Shape shape{};
  kernel::Permute permute;  // Not cleared unless it is used.
  kernel::Addresses at{};
  uint32_t blocks = 0;
  // In place of `blocks`, if it is simple (kernel.h) and launched alone.
  uint32_t simpleBlocks = 0;
  uint32_t sharedBytes = 0;
};

void addAxis(kernel::Walk& walk, const Axis& axis);

// Each completes the launch in its mode, unless that would not help this copy.
bool shapePermute(Launch& launch, const Layout& layout, const KernelEnds& ends);
bool shapeTiles(Launch& launch, const Layout& layout);

}  // namespace m3d
