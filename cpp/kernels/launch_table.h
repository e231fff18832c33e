// Many copies for one launch: a Task per block, followed by the shapes they refer to.
#pragma once

#include "base/recycling.h"
#include "kernels/launch.h"

namespace m3d {

class LaunchTable {
 public:
  // A table keeps the size of a staging slot in check by taking no conversion of more channels.
  static constexpr uint64_t kMostChannels = 32;

  // `totalBytes` is the size of all the copies, which sets each block's share.
  explicit LaunchTable(uint64_t totalBytes);

  static uint64_t mostBytesFor(uint64_t copies, uint64_t totalBytes);

  // Either all the copies of a table convert, or none.
  void add(const Layout& layout, const KernelEnds& ends, const Conversion* conversion = nullptr);
  bool converts() const { return lastConversion_ != nullptr; }
  bool isFull() const;
  uint32_t tasks() const { return static_cast<uint32_t>(tasks_.size()); }
  uint32_t sharedBytes() const { return sharedBytes_; }
  uint64_t bytes() const;
  // How much of it the GPU reads more than once: each multiprocessor fetches the shapes it needs.
  uint64_t rereadBytes() const { return rereadBytes_; }
  void writeTo(uint64_t address) const;

 private:
  bool repeatsLast(const Layout& layout, const KernelEnds& ends) const;

  uint64_t taskBytes_;
  Vector<kernel::Task> tasks_;
  Vector<std::byte> shapes_;  // Each with its Permute and Convert, if it has them.
  uint32_t sharedBytes_ = 0;
  uint64_t rereadBytes_ = 0;

  // Bricks share a shape, which is then worked out and stored once.
  Layout lastLayout_;
  KernelEnds lastEnds_{};
  const Conversion* lastConversion_ = nullptr;
  kernel::Addresses lastShift_{};
  uint64_t lastGrain_ = 0;
  uint32_t lastOffset_ = 0;
  uint32_t lastBlocks_ = 0;
  uint32_t lastBlocksPerTask_ = 0;
};

}  // namespace m3d
