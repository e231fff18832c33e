#include "core/launch.h"

#include <algorithm>
#include <bit>

namespace m3d {
namespace {

using kernel::Access;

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

bool isLinear(const kernel::Shape& shape) {
  return shape.dstAccess == Access::kLinear && shape.srcAccess <= Access::kPattern;
}

constexpr uint64_t kSectorBytes = 32;
constexpr uint64_t kGatheredBytes = 4;

// Whether rows of the destination start or end inside a unit of memory. A row may span an `axis`.
bool splits(uint64_t unit, const Layout& layout, uint64_t rowBytes, int axis = -1) {
  uint64_t bits = layout.address[kDst] | rowBytes;
  for (int a = 0; a < layout.rank; ++a) bits |= a == axis ? 0 : layout.axes[a].stride[kDst];
  return bits % unit != 0;
}

// Whether the destination holds the rows back to back, in the order of the axes.
bool isPacked(const Layout& layout) {
  auto stride = static_cast<int64_t>(layout.run);
  for (int a = 0; a < layout.rank; stride *= static_cast<int64_t>(layout.axes[a++].size)) {
    if (layout.axes[a].stride[kDst] != stride) return false;
  }
  return true;
}

// Returns the shared memory that the tiles need, or 0 if this is no transpose worth tiling.
uint32_t shapeTiles(kernel::Shape& shape, const Layout& layout, bool readsHost) {
  int rows = layout.fastestAxis(kDst);
  const int columns = layout.fastestAxis(kSrc);
  if (columns < 0 || rows == columns || layout.run != shape.wordBytes || layout.run > 8) return 0;

  // Small matrices in a row are whole lines to any block, and would leave tiles mostly empty.
  if (columns == 1 && rows == 0 &&
      layout.axes[0].size * layout.axes[1].size < kernel::kTileItems / 2)
    return 0;
  // Neighbouring blocks take the channels of a pixel, and their tiles lie along the pixels.
  const bool hasChannels = !readsHost && columns > 1 && layout.axes[1].stride[kDst] < 16;
  if (hasChannels) rows = 1;

  Axis along = layout.axes[rows];
  const uint64_t rowBytes = along.size * layout.run;
  const bool gathers = !readsHost && layout.run < kGatheredBytes &&
                       uint64_t(along.stride[kDst]) == layout.run &&
                       !splits(kGatheredBytes, layout, rowBytes, rows);
  const uint64_t word = gathers ? kGatheredBytes : layout.run;
  const auto elements = static_cast<int64_t>(word / layout.run);
  along = {rowBytes / word, {along.stride[kSrc] * elements, along.stride[kDst] * elements}};

  // Square, but longer along the destination where each end of a row would split a sector, unless
  // that shortens reads over the link. A short axis leaves its share to the other.
  const uint64_t rowCount = along.size;
  const uint64_t columnCount = layout.axes[columns].size;
  const bool stretched = !readsHost && !gathers && splits(kSectorBytes, layout, rowBytes, rows);
  const uint32_t wanted = kernel::kTileShift / 2 + (!stretched ? 0 : layout.run == 1 ? 2 : 1);
  const uint32_t leftByColumns =
      kernel::kTileShift - std::min(ceilLog2(columnCount), kernel::kTileShift);
  const uint32_t rowShift = std::clamp(
      std::min(ceilLog2(rowCount), std::max(wanted, leftByColumns)), 2U, kernel::kTileShift - 2);
  const uint64_t tileRows = uint64_t{1} << rowShift;
  const uint64_t tileColumns = kernel::kTileItems >> rowShift;
  const uint64_t used = std::min(rowCount, tileRows) * std::min(columnCount, tileColumns);
  if (used * elements < kernel::kTileItems / 8) return 0;

  shape.mode = gathers ? kernel::Mode::kGatheredTiles : kernel::Mode::kTiles;
  shape.wordBytes = word;
  shape.elementStride = layout.axes[rows].stride[kSrc];
  shape.dstFastest = kernelAxis(along);
  shape.dstFastest.shift = rowShift;
  shape.srcFastest = kernelAxis(layout.axes[columns]);
  shape.srcFastest.shift = kernel::kTileShift - rowShift;
  addAxis(shape, hasChannels ? layout.axes[0] : Axis{1, {}});
  addAxis(shape, {ceilDiv(rowCount, tileRows), {}});
  addAxis(shape, {ceilDiv(columnCount, tileColumns), {}});
  for (int a = hasChannels ? 1 : 0; a < layout.rank; ++a) {
    if (a != rows && a != columns) addAxis(shape, layout.axes[a]);
  }
  if (shape.rank == 3) addAxis(shape, {1, {}});
  return tileRows * (tileColumns * word + roundUp(kernel::kTilePadBytes, word));
}

// An array keeps neighbouring rows in one sector, so a warp should write several of them at once.
void cutIntoStrips(Layout& layout) {
  constexpr int64_t kStripBytes = 128;
  if (layout.rank == 0 || layout.rank == kMaxRank || layout.run % kStripBytes != 0) return;
  std::shift_right(layout.axes.begin() + 1, layout.axes.begin() + ++layout.rank, 1);
  layout.axes[1] = {layout.run / kStripBytes, {kStripBytes, kStripBytes}};
  layout.run = kStripBytes;
}

void shapeRows(kernel::Shape& shape, const Layout& layout, const Allocation& target) {
  const int64_t word = shape.wordBytes;
  const bool writesHost = target.kind == Kind::kPinned;
  const bool hasGaps = layout.rank > 0 && magnitude(layout.axes[0].stride[kDst]) > layout.run;
  // A partly written sector that leaves the cache costs the GPU's memory a slow read and rewrite.
  shape.fetchesEdges = hasGaps && layout.bytes() >= tuning::kFetchedEdgesBytes &&
                       splits(kSectorBytes, layout, layout.run) && target.kind == Kind::kDevice &&
                       !target.imported;
  // The ragged ends of realigned rows would each cross the link as a write of their own.
  const uint64_t realignFrom =
      writesHost ? tuning::kDirectRowBytes : tuning::kRealignRowWords * word;
  const bool packs = writesHost && shape.srcAccess == Access::kLinear && word < 16 &&
                     layout.run >= 16 && isPacked(layout);

  if (packs) {
    shape.mode = kernel::Mode::kPack;
    addAxis(shape, {layout.run, {}});
  } else if (isLinear(shape) && (word < 16 || shape.fetchesEdges) && layout.run >= realignFrom) {
    shape.mode = kernel::Mode::kRealign;
    addAxis(shape, {ceilDiv(layout.run + 16 - word, 16), {}});
  } else if (layout.run > shape.wordBytes || layout.rank == 0) {
    addAxis(shape, {layout.run / word, {word, word}});
  }
  if (shape.mode != kernel::Mode::kWords && layout.rank == 0) addAxis(shape, {1, {}});
  for (int a = 0; a < layout.rank; ++a) addAxis(shape, layout.axes[a]);
  if (!packs) return;
  shape.run = layout.bytes();
  shape.items = ceilDiv(shape.run + kernel::kPackedLineBytes, 16);
}

bool isBox(const kernel::Shape& shape, const Layout& layout) {
  const auto isNear = [&](Side side) {
    const Range range = layout.range(side);
    return range.end - range.begin <= INT32_MAX;
  };
  return shape.mode <= kernel::Mode::kRealign && isLinear(shape) &&
         shape.rank <= kernel::kBoxRank && isNear(kSrc) && isNear(kDst);
}

uint32_t blocksOfItems(const kernel::Shape& shape, bool asBox) {
  const uint32_t itemBytes = shape.mode == kernel::Mode::kWords ? shape.wordBytes : 16;
  return ceilDiv(shape.items,
                 uint64_t{kernel::kThreads} * kernel::itemsPerThread(asBox, itemBytes));
}

}  // namespace

Launch::Launch(const Copy& copy) {
  Layout layout = copy.layout;
  // Scattered accesses cost far more over the link than on the device.
  const bool readsHost = !copy.isFill() && copy.memory[kSrc]->kind() == Kind::kPinned;
  if (readsHost) layout.normalize(kSrc);
  if (!readsHost && copy.memory[kDst]->kind() == Kind::kArray) cutIntoStrips(layout);
  at = {layout.address[kSrc], layout.address[kDst]};
  shape.srcAccess = accessOf(copy.memory[kSrc]);
  shape.dstAccess = accessOf(copy.memory[kDst]);
  shape.srcObject = copy.isFill() ? copy.pattern : copy.memory[kSrc]->allocation->surface;
  shape.dstObject = copy.memory[kDst]->allocation->surface;
  shape.wordBytes = layout.alignment();
  shape.run = layout.run;
  shape.items = 1;

  if (shape.srcAccess == Access::kLinear && shape.dstAccess == Access::kLinear) {
    sharedBytes = shapeTiles(shape, layout, readsHost);
  }
  if (sharedBytes == 0) shapeRows(shape, layout, *copy.memory[kDst]->allocation);
  blocks = sharedBytes > 0 ? shape.items : blocksOfItems(shape, false);
  if (isBox(shape, layout)) boxBlocks = blocksOfItems(shape, true);
}

}  // namespace m3d
