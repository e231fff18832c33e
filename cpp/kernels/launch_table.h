// Many copies for one launch: a Task per block, followed by the shapes they refer to.
#pragma once

#include "kernels/launch.h"

namespace m3d {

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

  // A table that is launched again and again moves to the device. A plan serves one stream, whose
  // order puts later launches after that move.
  uint64_t launches = 0;
  std::shared_ptr<Memory> onDevice;

 private:
  bool repeatsLast(const Copy& copy) const;

  uint64_t taskBytes_;
  Vector<kernel::Task> tasks_;
  Vector<std::byte> shapes_;  // Each with its Permute, if it has one.
  uint32_t sharedBytes_ = 0;

  // Bricks share a shape, which is then worked out and stored once.
  Copy last_;
  kernel::Addresses lastShift_{};
  uint64_t lastGrain_ = 0;
  uint32_t lastOffset_ = 0;
  uint32_t lastBlocks_ = 0;
  uint32_t lastBlocksPerTask_ = 0;
};

}  // namespace m3d
