// Turns copies into arguments of the kernel in kernel.h.
#pragma once

#include <cstddef>

#include "core/copy.h"
#include "core/tuning.h"

namespace m3d {

// Keeps the kernel's item indices under 2^31.
inline constexpr uint64_t kMaxLaunchBytes = 1024 * kMiB;

struct Launch {
  Launch(const Copy& copy, Layout layout);

  kernel::Shape shape{};
  kernel::Addresses at{};
  uint32_t blocks = 0;
  uint32_t sharedBytes = 0;
};

// Many copies for one launch: a Task per block, followed by the shapes they refer to.
class LaunchTable {
 public:
  // `totalBytes` is the size of all the copies, which sets each block's share.
  explicit LaunchTable(uint64_t totalBytes);

  static uint64_t mostBytesFor(uint64_t copies, uint64_t totalBytes);

  void add(const Copy& copy);
  bool isFull() const;
  uint32_t tasks() const { return static_cast<uint32_t>(tasks_.size()); }
  uint32_t sharedBytes() const { return sharedBytes_; }
  uint64_t bytes() const;
  void writeTo(uint64_t address) const;

 private:
  bool repeatsLast(const Copy& copy) const;

  uint64_t taskBytes_;
  Vector<kernel::Task> tasks_;
  Vector<kernel::Shape> shapes_;
  uint32_t sharedBytes_ = 0;

  // Bricks share a shape, which is then worked out and stored once.
  Copy last_;
  kernel::Addresses lastShift_{};
  uint32_t lastBlocks_ = 0;
  uint32_t lastBlocksPerTask_ = 0;
};

}  // namespace m3d
