#include "kernels/launch_table.h"

#include <algorithm>
#include <cstring>
#include <span>

namespace m3d {
namespace {

constexpr uint64_t kMinTaskBytes = 16 * kKiB;
constexpr uint64_t kMaxTaskBytes = 64 * kKiB;
constexpr uint64_t kTasksToFillDevice = 4096;
constexpr uint64_t kMultiprocessors = 128;  // Roughly.
constexpr uint64_t kMaxTableBytes = 256 * kKiB;

constexpr uint64_t convertBytes(uint64_t channels) {
  return kernel::kConvertHeaderBytes + channels * sizeof(kernel::Convert::Channel);
}

template <class Part>
void append(Vector<std::byte>& bytes, const Part& part, uint64_t size = sizeof(Part)) {
  const auto added = std::as_bytes(std::span(&part, 1)).first(size);
  bytes.insert(bytes.end(), added.begin(), added.end());
}

}  // namespace

LaunchTable::LaunchTable(uint64_t totalBytes)
    : taskBytes_(std::clamp(totalBytes / kTasksToFillDevice, kMinTaskBytes, kMaxTaskBytes)) {}

uint64_t LaunchTable::mostBytesFor(uint64_t copies, uint64_t totalBytes) {
  return copies * (sizeof(kernel::Shape) + sizeof(kernel::Permute) + convertBytes(kMostChannels)) +
         (copies + totalBytes / kMinTaskBytes) * sizeof(kernel::Task);
}

bool LaunchTable::repeatsLast(const Layout& layout, const KernelEnds& ends) const {
  const auto [src, dst] = lastLayout_.stepTo(layout);
  return ((src | dst) & (lastGrain_ - 1)) == 0 && ends == lastEnds_ &&
         layout.sameShapeAs(lastLayout_);
}

void LaunchTable::add(const Layout& layout, const KernelEnds& ends, const Conversion* conversion) {
  const auto [src, dst] = layout.address;
  if (shapes_.empty() || conversion != lastConversion_ || !repeatsLast(layout, ends)) {
    const Launch launch(layout, ends, conversion);
    lastOffset_ = shapes_.size();
    append(shapes_, launch.shape);
    if (launch.permutes()) append(shapes_, launch.permute);
    if (launch.converts())
      append(shapes_, launch.convert, convertBytes(launch.convert.channelCount));
    lastConversion_ = conversion;
    lastGrain_ = launch.grain();
    sharedBytes_ = std::max(sharedBytes_, launch.sharedBytes);
    lastLayout_ = layout;
    lastEnds_ = ends;
    lastShift_ = {launch.at.src - src, launch.at.dst - dst};
    lastBlocks_ = launch.blocks;
    lastBlocksPerTask_ = ceilDiv(launch.blocks, ceilDiv(layout.bytes(), taskBytes_));
    const uint64_t readers = std::min(ceilDiv(lastBlocks_, lastBlocksPerTask_), kMultiprocessors);
    rereadBytes_ += (readers - 1) * (shapes_.size() - lastOffset_);
  }
  for (uint32_t first = 0; first < lastBlocks_; first += lastBlocksPerTask_) {
    const uint32_t last = std::min(first + lastBlocksPerTask_, lastBlocks_);
    tasks_.push_back({{src + lastShift_.src, dst + lastShift_.dst},
                      lastOffset_,
                      static_cast<uint16_t>(first),
                      static_cast<uint16_t>(last)});
  }
}

bool LaunchTable::isFull() const { return bytes() >= kMaxTableBytes; }

uint64_t LaunchTable::bytes() const {
  return tasks_.size() * sizeof(kernel::Task) + shapes_.size();
}

void LaunchTable::writeTo(uint64_t address) const {
  auto* out = reinterpret_cast<kernel::Task*>(address);
  for (kernel::Task task : tasks_) {
    task.shapeOffset += tasks_.size() * sizeof(kernel::Task);
    *out++ = task;
  }
  std::memcpy(static_cast<void*>(out), shapes_.data(), shapes_.size());
}

}  // namespace m3d
