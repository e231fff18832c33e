#include "core/launch.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace m3d {
namespace {

using kernel::Access;

constexpr uint64_t kMinTaskBytes = 16 * kKiB;
constexpr uint64_t kMaxTaskBytes = 64 * kKiB;
constexpr uint64_t kTasksToFillDevice = 4096;
constexpr uint64_t kMaxTableBytes = 256 * kKiB;

uint32_t ceilLog2(uint64_t value) { return std::bit_width(value - 1); }

kernel::Axis kernelAxis(const Axis& axis) {
  const uint32_t shift = ceilLog2(axis.size);
  const uint64_t magic = (((uint64_t{1} << shift) - axis.size) << 32) / axis.size + 1;
  return {static_cast<uint32_t>(axis.size), static_cast<uint32_t>(magic), shift, axis.stride[kSrc],
          axis.stride[kDst]};
}

void addAxis(kernel::Shape& shape, const Axis& axis) {
  shape.axes[shape.rank++] = kernelAxis(axis);
  shape.items *= axis.size;
}

Access accessOf(const Memory* memory) {
  if (memory == nullptr) return Access::kPattern;
  return memory->kind() == Kind::kArray ? memory->allocation->array.access() : Access::kLinear;
}

// Returns the shared memory that the tiles need, or 0 if this is no transpose worth tiling.
uint32_t shapeTiles(kernel::Shape& shape, const Layout& layout) {
  const int rows = layout.fastestAxis(kDst);
  const int columns = layout.fastestAxis(kSrc);
  if (columns < 0 || rows == columns || layout.run != shape.wordBytes || layout.run > 8) return 0;

  // Square where both axes are long; otherwise the longer one takes what the shorter leaves.
  const uint64_t rowCount = layout.axes[rows].size;
  const uint64_t columnCount = layout.axes[columns].size;
  const uint32_t shortShift =
      std::clamp(ceilLog2(std::min(rowCount, columnCount)), 2U, kernel::kTileShift / 2);
  const uint32_t rowShift = rowCount < columnCount ? shortShift : kernel::kTileShift - shortShift;
  const uint64_t tileRows = uint64_t{1} << rowShift;
  const uint64_t tileColumns = kernel::kTileItems >> rowShift;
  const uint64_t used = std::min(rowCount, tileRows) * std::min(columnCount, tileColumns);
  if (used < kernel::kTileItems / 8) return 0;

  shape.mode = kernel::Mode::kTiles;
  shape.dstFastest = kernelAxis(layout.axes[rows]);
  shape.dstFastest.shift = rowShift;
  shape.srcFastest = kernelAxis(layout.axes[columns]);
  shape.srcFastest.shift = kernel::kTileShift - rowShift;
  addAxis(shape, {ceilDiv(rowCount, tileRows), {}});
  addAxis(shape, {ceilDiv(columnCount, tileColumns), {}});
  for (int a = 0; a < layout.rank; ++a) {
    if (a != rows && a != columns) addAxis(shape, layout.axes[a]);
  }
  if (shape.rank == 2) addAxis(shape, {1, {}});
  return tileRows * (tileColumns * layout.run + roundUp(kernel::kTilePadBytes, layout.run));
}

}  // namespace

Launch::Launch(const Copy& copy, Layout layout) {
  // Scattered accesses cost far more over the link than on the device.
  const bool readsHost = !copy.isFill() && copy.memory[kSrc]->kind() == Kind::kPinned;
  layout.normalize(readsHost ? kSrc : kDst);
  at = {layout.address[kSrc], layout.address[kDst]};
  shape.srcAccess = accessOf(copy.memory[kSrc]);
  shape.dstAccess = accessOf(copy.memory[kDst]);
  shape.srcObject = copy.isFill() ? copy.pattern : copy.memory[kSrc]->allocation->surface;
  shape.dstObject = copy.memory[kDst]->allocation->surface;
  shape.wordBytes = layout.alignment();
  shape.run = layout.run;
  shape.items = 1;

  const bool linear = shape.dstAccess == Access::kLinear && shape.srcAccess <= Access::kPattern;
  if (linear && !copy.isFill()) sharedBytes = shapeTiles(shape, layout);
  if (sharedBytes > 0) {
    blocks = shape.items;
    return;
  }
  const int64_t word = shape.wordBytes;
  // The ragged ends of realigned rows would each cross the link as a write of their own.
  const bool writesHost = copy.memory[kDst]->kind() == Kind::kPinned;
  const uint64_t realignFrom =
      writesHost ? tuning::kDirectRowBytes : tuning::kRealignRowWords * word;
  if (linear && word < 16 && layout.run >= realignFrom) {
    shape.mode = kernel::Mode::kRealign;
    addAxis(shape, {ceilDiv(layout.run + 16 - word, 16), {}});
    if (layout.rank == 0) addAxis(shape, {1, {}});
  } else if (layout.run > shape.wordBytes || layout.rank == 0) {
    addAxis(shape, {layout.run / word, {word, word}});
  }
  for (int a = 0; a < layout.rank; ++a) addAxis(shape, layout.axes[a]);
  blocks = ceilDiv(shape.items, kernel::kItemsPerBlock);
}

LaunchTable::LaunchTable(uint64_t totalBytes)
    : taskBytes_(std::clamp(totalBytes / kTasksToFillDevice, kMinTaskBytes, kMaxTaskBytes)) {}

uint64_t LaunchTable::mostBytesFor(uint64_t copies, uint64_t totalBytes) {
  return copies * sizeof(kernel::Shape) +
         (copies + totalBytes / kMinTaskBytes) * sizeof(kernel::Task);
}

bool LaunchTable::repeatsLast(const Copy& copy) const {
  const auto moved = [&](Side side) {
    return copy.layout.address[side] - last_.layout.address[side];
  };
  const uint64_t word = shapes_.back().wordBytes;
  return copy.memory == last_.memory && copy.pattern == last_.pattern &&
         ((moved(kSrc) | moved(kDst)) & (word - 1)) == 0 && copy.layout.sameShapeAs(last_.layout);
}

void LaunchTable::add(const Copy& copy) {
  const auto [src, dst] = copy.layout.address;
  if (shapes_.empty() || !repeatsLast(copy)) {
    const Launch launch(copy, copy.layout);
    shapes_.push_back(launch.shape);
    sharedBytes_ = std::max(sharedBytes_, launch.sharedBytes);
    last_ = copy;
    lastShift_ = {launch.at.src - src, launch.at.dst - dst};
    lastBlocks_ = launch.blocks;
    lastBlocksPerTask_ = ceilDiv(launch.blocks, ceilDiv(copy.layout.bytes(), taskBytes_));
  }
  const auto shapeOffset = static_cast<uint32_t>((shapes_.size() - 1) * sizeof(kernel::Shape));
  for (uint32_t first = 0; first < lastBlocks_; first += lastBlocksPerTask_) {
    const uint32_t last = std::min(first + lastBlocksPerTask_, lastBlocks_);
    tasks_.push_back({{src + lastShift_.src, dst + lastShift_.dst},
                      shapeOffset,
                      static_cast<uint16_t>(first),
                      static_cast<uint16_t>(last)});
  }
}

bool LaunchTable::isFull() const { return bytes() >= kMaxTableBytes; }

uint64_t LaunchTable::bytes() const {
  return tasks_.size() * sizeof(kernel::Task) + shapes_.size() * sizeof(kernel::Shape);
}

void LaunchTable::writeTo(uint64_t address) const {
  auto* out = reinterpret_cast<kernel::Task*>(address);
  for (kernel::Task task : tasks_) {
    task.shapeOffset += tasks_.size() * sizeof(kernel::Task);
    *out++ = task;
  }
  std::memcpy(static_cast<void*>(out), shapes_.data(), shapes_.size() * sizeof(kernel::Shape));
}

}  // namespace m3d
