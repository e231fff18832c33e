#include "core/launch.h"

#include <algorithm>
#include <bit>
#include <optional>

namespace m3d {
namespace {

using kernel::Access;
using kernel::Mode;

constexpr uint64_t kSectorBytes = 32;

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

// Indices of the axes along which tiles are written and read.
struct TileAxes {
  int written;
  int read;
  // A few channels come before the written axis in the destination. Each gets tiles of its own.
  bool skipsChannels = false;
};

std::optional<TileAxes> tileAxes(const Layout& layout, bool readsHost) {
  const TileAxes fastest{layout.fastestAxis(kDst), layout.fastestAxis(kSrc)};
  if (fastest.read < 0 || fastest.read == fastest.written) return std::nullopt;
  if (readsHost) return fastest;
  if (fastest.read > 1) {
    const bool hasChannels = magnitude(layout.axes[1].stride[kDst]) < kSectorBytes / 2;
    return hasChannels ? TileAxes{1, fastest.read, true} : fastest;
  }
  // Small matrices would leave tiles mostly empty, and a block of words covers them whole.
  if (layout.axes[0].size * layout.axes[1].size < kernel::kTileItems / 2) return std::nullopt;
  return fastest;
}

// Log2 of a tile's rows: square, but stretched as asked. A short axis leaves its share to the
// other.
uint32_t tileRowShift(uint64_t rows, uint64_t columns, uint32_t stretch) {
  const uint32_t leftByColumns =
      kernel::kTileShift - std::min(ceilLog2(columns), kernel::kTileShift);
  const uint32_t wanted = std::max(kernel::kTileShift / 2 + stretch, leftByColumns);
  return std::clamp(std::min(ceilLog2(rows), wanted), 2U, kernel::kTileShift - 2);
}

// Returns the shared memory that the tiles need, or 0 if this is no transpose worth tiling.
uint32_t shapeTiles(kernel::Shape& shape, const Layout& layout, bool readsHost) {
  const std::optional<TileAxes> axes = tileAxes(layout, readsHost);
  if (!axes || layout.run != shape.wordBytes || layout.run > 8) return 0;
  const Axis& written = layout.axes[axes->written];
  const Axis& read = layout.axes[axes->read];
  const auto splitsAt = [&](uint64_t unit) {
    return splits(unit, layout, written.size * layout.run, axes->written);
  };

  constexpr uint64_t kGatheredBytes = sizeof(kernel::GatheredWord);
  const bool gathers = !readsHost && layout.run < kGatheredBytes &&
                       magnitude(written.stride[kDst]) == layout.run && !splitsAt(kGatheredBytes);
  const uint64_t word = gathers ? kGatheredBytes : layout.run;
  const auto perWord = static_cast<int64_t>(word / layout.run);
  const Axis words{written.size / perWord,
                   {written.stride[kSrc] * perWord, written.stride[kDst] * perWord}};

  // Longer rows split fewer sectors, but would shorten reads over the link.
  const bool stretched = !readsHost && !gathers && splitsAt(kSectorBytes);
  const uint32_t rowShift = tileRowShift(words.size, read.size, !stretched ? 0 : word == 1 ? 2 : 1);
  const uint64_t tileRows = uint64_t{1} << rowShift;
  const uint64_t tileColumns = kernel::kTileItems >> rowShift;
  const uint64_t used = std::min(words.size, tileRows) * std::min(read.size, tileColumns);
  if (used * perWord < kernel::kTileItems / 8) return 0;

  shape.mode = gathers ? Mode::kGatheredTiles : Mode::kTiles;
  shape.wordBytes = word;
  shape.elementStride = written.stride[kSrc];
  shape.dstFastest = kernelAxis(words);
  shape.dstFastest.shift = rowShift;
  shape.srcFastest = kernelAxis(read);
  shape.srcFastest.shift = kernel::kTileShift - rowShift;
  shape.channels = kernelAxis(axes->skipsChannels ? layout.axes[0] : Axis{1, {}});
  shape.items = shape.channels.size;
  addAxis(shape, {ceilDiv(words.size, tileRows), {}});
  addAxis(shape, {ceilDiv(read.size, tileColumns), {}});
  for (int a = axes->skipsChannels ? 1 : 0; a < layout.rank; ++a) {
    if (a != axes->written && a != axes->read) addAxis(shape, layout.axes[a]);
  }
  if (shape.rank == 2) addAxis(shape, {1, {}});
  return tileRows * (tileColumns * word + roundUp(kernel::kTilePadBytes, word));
}

// An array keeps neighbouring rows in one sector, so a warp should write several of them at once.
void cutIntoStrips(Layout& layout) {
  constexpr int64_t kStripBytes = 128;
  if (layout.rank == 0 || layout.rank == kMaxRank || layout.run % kStripBytes != 0) return;
  ++layout.rank;
  std::shift_right(layout.axes.begin() + 1, layout.axes.begin() + layout.rank, 1);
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
    shape.mode = Mode::kPack;
    addAxis(shape, {layout.run, {}});
  } else if (isLinear(shape) && (word < 16 || shape.fetchesEdges) && layout.run >= realignFrom) {
    shape.mode = Mode::kRealign;
    addAxis(shape, {ceilDiv(layout.run + 16 - word, 16), {}});
  } else if (layout.run > shape.wordBytes || layout.rank == 0) {
    addAxis(shape, {layout.run / word, {word, word}});
  }
  if (shape.mode != Mode::kWords && layout.rank == 0) addAxis(shape, {1, {}});
  for (int a = 0; a < layout.rank; ++a) addAxis(shape, layout.axes[a]);
  if (!packs) return;
  shape.run = layout.bytes();
  shape.items = ceilDiv(shape.run + kernel::kPackedLineBytes, 16);
}

bool isSimple(const kernel::Shape& shape, const Layout& layout) {
  const auto isNear = [&](Side side) {
    const Range range = layout.range(side);
    return range.end - range.begin <= INT32_MAX;
  };
  return (shape.mode == Mode::kWords || shape.mode == Mode::kRealign) && isLinear(shape) &&
         shape.rank <= kernel::kSimpleRank && isNear(kSrc) && isNear(kDst);
}

uint32_t blocksOfItems(const kernel::Shape& shape, bool asSimple) {
  const uint32_t itemBytes = shape.mode == Mode::kWords ? shape.wordBytes : 16;
  return ceilDiv(shape.items,
                 uint64_t{kernel::kThreads} * kernel::itemsPerThread(asSimple, itemBytes));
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
  if (isSimple(shape, layout)) simpleBlocks = blocksOfItems(shape, true);
}

}  // namespace m3d
