// Chooses the tile of tiles.h.
#include <algorithm>

#include "kernels/launch.h"

namespace m3d {
namespace {

// Log2 of a tile's rows: square, unless a short axis leaves its share to the other.
uint32_t tileRowShift(uint64_t rows, uint64_t columns) {
  const uint32_t leftByColumns =
      kernel::kTileShift - std::min(ceilLog2(columns), kernel::kTileShift);
  const uint32_t wanted = std::max(kernel::kTileShift / 2, leftByColumns);
  return std::clamp(std::min(ceilLog2(rows), wanted), 2U, kernel::kTileShift - 2);
}

kernel::Axis spanned(const Axis& axis, uint32_t shift) {
  return {static_cast<uint32_t>(axis.size), 0, shift, axis.stride[kSrc], axis.stride[kDst]};
}

}  // namespace

bool shapeTiles(Launch& launch, const Layout& layout) {
  kernel::Shape& shape = launch.shape;
  if (tuning::tileMode() == 0 || layout.run != shape.wordBytes || layout.run > 8 ||
      !layout.transposes())
    return false;
  const int readAxis = layout.fastestAxis(kSrc);
  const Axis& written = layout.axes[0];
  const Axis& read = layout.axes[readAxis];
  // Small matrices would leave tiles mostly empty, and a block of words covers them whole.
  if (readAxis == 1 && written.size * read.size < kernel::kTileItems / 2) return false;

  constexpr uint64_t kGatheredBytes = sizeof(kernel::GatheredWord);
  const bool gathers = tuning::gatheredTileMode() != 0 && layout.run < kGatheredBytes &&
                       magnitude(written.stride[kDst]) == layout.run &&
                       !layout.splits(kGatheredBytes, 1);
  const uint64_t word = gathers ? kGatheredBytes : layout.run;
  const auto perWord = static_cast<int64_t>(word / layout.run);
  const Axis words{written.size / perWord,
                   {written.stride[kSrc] * perWord, written.stride[kDst] * perWord}};

  const uint32_t rowShift = tileRowShift(words.size, read.size);
  const uint64_t rows = uint64_t{1} << rowShift;
  const uint64_t columns = kernel::kTileItems >> rowShift;
  const uint64_t used = std::min(words.size, rows) * std::min(read.size, columns);
  if (used * perWord < kernel::kTileItems / 8) return false;

  shape.mode = gathers ? kernel::Mode::kGatheredTiles : kernel::Mode::kTiles;
  shape.wordBytes = word;
  shape.elementStride = written.stride[kSrc];
  shape.dstFastest = spanned(words, rowShift);
  shape.srcFastest = spanned(read, kernel::kTileShift - rowShift);
  addAxis(shape.walk, {ceilDiv(words.size, rows), {}});
  addAxis(shape.walk, {ceilDiv(read.size, columns), {}});
  for (int a = 1; a < layout.rank; ++a) {
    if (a != readAxis) addAxis(shape.walk, layout.axes[a]);
  }
  if (shape.walk.rank == 2) addAxis(shape.walk, {1, {}});
  launch.blocks = shape.walk.items;
  launch.sharedBytes = rows * (columns * word + roundUp(kernel::kTilePadBytes, word));
  return true;
}

}  // namespace m3d
