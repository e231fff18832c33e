// Chooses the tile of permute.h, and lays out its images.
#include <algorithm>
#include <numeric>
#include <utility>

#include "kernels/launch.h"

namespace m3d {
namespace {

constexpr uint64_t kWideBytes = 16;  // The words in which rows are read and written.
constexpr uint64_t kMinTileBytes = 4 * kKiB;
constexpr uint64_t kMaxTileBytes = 16 * kKiB;
constexpr uint64_t kTilesWanted = 64;
// A block may have 48 KiB, of which a batch needs some for its shape.
constexpr uint64_t kMostSharedBytes = 46 * kKiB;
constexpr uint64_t kMostConvertingBytes = kMostSharedBytes - sizeof(kernel::Convert);

// What the kernel's offsets within a tile can reach in linear memory.
constexpr uint64_t kMostSpanBytes = UINT32_MAX - 2 * kWideBytes;

using Sizes = std::array<uint64_t, kMaxRank>;

bool isArray(const KernelEnd& end) { return end.access != kernel::Access::kLinear; }
bool touchesHost(const KernelEnds& ends) { return ends[kSrc].overLink || ends[kDst].overLink; }

// How one side of a tile lies in shared memory.
class ImagePlan {
 public:
  ImagePlan(const Layout& layout, Side side, const Sizes& sizes) : layout_(layout), side_(side) {
    std::iota(order_.begin(), order_.end(), 0);
    std::sort(order_.begin(), order_.begin() + layout.rank,
              [&](int a, int b) { return gap(a) < gap(b); });
    arrange(sizes);
  }

  void arrange(const Sizes& sizes) {
    span = extent_ = rowBytes = layout_.rowBytes(side_);
    rowRank_ = 0;
    growthAxis = -1;
    for (int n = 0; n < layout_.rank; ++n) {
      const int a = order_[n];
      // A source's rows may span gaps that hold no whole word.
      const bool spans = side_ == kSrc ? gap(a) < extent_ + kWideBytes : gap(a) == extent_;
      const bool inRow = spans && rowRank_ == n;
      pitch_[a] = inRow ? gap(a) : pitchFor(gap(a));
      extent_ += pitch_[a] * (sizes[a] - 1);
      span += gap(a) * (sizes[a] - 1);
      if (!inRow) continue;
      ++rowRank_;
      rowBytes = extent_;
      if (growthAxis < 0 && gap(a) > 0 && sizes[a] < layout_.axes[a].size) growthAxis = a;
    }
  }

  uint64_t bytes() const { return roundUp(extent_ + kWideBytes - 1, kWideBytes); }
  int64_t stride(int a) const {
    return static_cast<int64_t>(layout_.axes[a].stride[side_] < 0 ? -pitch_[a] : pitch_[a]);
  }

  // If `exactWord` is not null, rows are cut into words that fit them, and it is set to their size.
  kernel::Image describe(const Sizes& sizes, uint32_t start, uint32_t* exactWord = nullptr) const {
    kernel::Image image{{}, 0, static_cast<uint32_t>(rowBytes), start};
    uint64_t rowStarts = kWideBytes;  // The bits that the address of any row of any tile may have.
    for (int n = 0; n < layout_.rank; ++n) {
      const int a = order_[n];
      const auto& [size, stride] = layout_.axes[a];
      if (stride[side_] < 0) image.lowest += stride[side_] * static_cast<int64_t>(sizes[a] - 1);
      rowStarts |= n >= rowRank_ ? gap(a) : sizes[a] < size ? gap(a) * sizes[a] | gap(a) * size : 0;
    }
    rowStarts |= layout_.address[side_] + image.lowest;
    if (exactWord != nullptr) rowStarts |= rowBytes;
    const uint64_t alignment = rowStarts & -rowStarts;
    if (exactWord != nullptr) *exactWord = alignment;
    const uint64_t word = exactWord != nullptr ? alignment : kWideBytes;
    addAxis(image.words, {ceilDiv(rowBytes + word - alignment, word), {}});
    for (int n = rowRank_; n < layout_.rank; ++n) {
      const int a = order_[n];
      if (sizes[a] > 1) addAxis(image.words, {sizes[a], {int64_t(gap(a)), int64_t(pitch_[a])}});
    }
    if (image.words.rank == 1) addAxis(image.words, {1, {}});
    if ((alignment | rowBytes) % kWideBytes != 0)
      image.raggedRows = image.words.items / image.words.axes[0].size;
    return image;
  }

  uint64_t rowBytes = 0;
  uint64_t span = 0;    // In memory.
  int growthAxis = -1;  // The axis along which a larger tile has longer rows, if any.

 private:
  uint64_t gap(int a) const { return magnitude(layout_.axes[a].stride[side_]); }

  // It moves a row within a word as `gap` does. No two rows share a word, and neighbours start in
  // different banks of shared memory.
  uint64_t pitchFor(uint64_t gap) const {
    const uint64_t least = extent_ + kWideBytes - 1;
    const uint64_t pitch = least + (gap - least) % kWideBytes;
    return (pitch + 8) % 32 < 16 ? pitch + kWideBytes : pitch;
  }

  const Layout& layout_;
  Side side_;
  std::array<int, kMaxRank> order_;
  int rowRank_ = 0;
  Sizes pitch_{};
  uint64_t extent_ = 0;
};

// How much longer a tile's rows should be on one side than on the other. Their ragged ends are
// costly to write, and far more so over the link.
uint64_t stretchOf(const Layout& layout, const KernelEnds& ends, Side side) {
  if (touchesHost(ends)) return ends[side].overLink ? 32 : 1;
  return side == kDst && layout.splits(kSectorBytes, 1) ? 2 : 1;
}

struct Tile {
  Tile(const Layout& whole, const KernelEnds& both)
      : layout(whole),
        ends(both),
        images{ImagePlan(layout, kSrc, sizes), ImagePlan(layout, kDst, sizes)} {
    takeChannels();
    grow({stretchOf(layout, ends, kSrc), stretchOf(layout, ends, kDst)});
    balance();
  }

  void takeChannels() {
    for (int a = 0; a < layout.rank; ++a) {
      const auto isShort = [&](int64_t stride) {
        return stride != 0 && layout.axes[a].size <= kSectorBytes / magnitude(stride);
      };
      if (std::ranges::any_of(layout.axes[a].stride, isShort)) resize(a, layout.axes[a].size);
    }
  }

  void grow(std::array<uint64_t, 2> stretch) {
    const uint64_t mostBytes =
        std::clamp(layout.bytes() / kTilesWanted, kMinTileBytes, kMaxTileBytes);
    const auto length = [&](Side side) {
      const uint64_t row = images[side].rowBytes;
      return row < kSectorBytes ? 0 : row * stretch[opposite(side)];
    };
    for (;;) {
      const int a = axisToGrow(length(kDst) <= length(kSrc) ? kDst : kSrc);
      if (a < 0) return;
      const uint64_t size = std::min(2 * sizes[a], layout.axes[a].size);
      if (bytes() * size / sizes[a] > mostBytes || !resize(a, size)) return;
    }
  }

  // Evens out tiles that would overlap much, although they then start inside sectors.
  void balance() {
    for (int a = 0; a < layout.rank; ++a) {
      const uint64_t whole = layout.axes[a].size;
      const uint64_t count = ceilDiv(whole, sizes[a]);
      if (count * sizes[a] - whole > whole / 16) resize(a, ceilDiv(whole, count));
    }
  }

  // False if that tile would not fit.
  bool resize(int axis, uint64_t size) {
    const uint64_t before = std::exchange(sizes[axis], size);
    for (ImagePlan& image : images) image.arrange(sizes);
    if (fits()) return true;
    resize(axis, before);
    return false;
  }

  bool fits() const {
    const auto isNear = [&](Side side) {
      return isArray(ends[side]) || images[side].span <= kMostSpanBytes;
    };
    return sharedBytes() <= (layout.converts() ? kMostConvertingBytes : kMostSharedBytes) &&
           isNear(kSrc) && isNear(kDst);
  }

  int axisToGrow(Side shorter) const {
    for (const Side side : {shorter, opposite(shorter)}) {
      if (images[side].growthAxis >= 0) return images[side].growthAxis;
    }
    for (int a = 0; a < layout.rank; ++a) {
      if (sizes[a] < layout.axes[a].size) return a;
    }
    return -1;
  }

  uint64_t rows() const {
    return std::accumulate(sizes.begin(), sizes.end(), uint64_t{1}, std::multiplies());
  }
  // The mean of the two sides.
  uint64_t bytes() const { return rows() * (layout.rowBytes(kSrc) + layout.rowBytes(kDst)) / 2; }
  uint64_t sharedBytes() const { return images[kSrc].bytes() + images[kDst].bytes(); }
  Axis inImages(int a) const {
    const int64_t channelStep = a == layout.elements.channelAxis ? 1 : 0;
    return {
        sizes[a],
        {images[kSrc].stride(a), images[kDst].stride(a) + (channelStep << kernel::kChannelShift)}};
  }

  const Layout& layout;
  const KernelEnds& ends;
  Sizes sizes{1, 1, 1, 1, 1};
  std::array<ImagePlan, 2> images;
};

void addLanes(kernel::Permute& permute, const Tile& tile, int64_t word) {
  Sizes sizes = tile.sizes;
  if (const int axis = tile.layout.elements.channelAxis; axis >= 0) sizes[axis] = 0;
  const int longest = static_cast<int>(std::ranges::max_element(sizes) - sizes.begin());
  const uint64_t length = sizes[longest];
  const uint64_t words = tile.layout.run / word;
  const uint64_t across = tile.rows() * words / length;
  // With four lanes, a warp covers a patch that is spread over the banks in both images.
  const uint64_t lanes = std::min(
      length, std::max(kernel::kThreads / across, std::clamp<uint64_t>(length / 16, 1, 4)));
  permute.turns = length / lanes;
  permute.longLanes = length % lanes;
  addAxis(permute.lanes, {lanes, tile.inImages(longest).stride});
  if (words > 1) addAxis(permute.lanes, {words, {word, word}});
  for (int a = 0; a < tile.layout.rank; ++a) {
    const Axis axis = tile.inImages(a);
    if (axis.stride[kSrc] < 0) permute.firstElement -= axis.stride[kSrc] * (axis.size - 1);
    if (a != longest && axis.size > 1) addAxis(permute.lanes, axis);
  }
  if (permute.lanes.rank == 1) addAxis(permute.lanes, {1, {}});
}

void addTiles(Launch& launch, const Tile& tile) {
  // Tiles that share sectors come first, so that they run at about the same time.
  for (const bool spanned : {true, false}) {
    for (int a = 0; a < tile.layout.rank; ++a) {
      const Axis& axis = tile.layout.axes[a];
      const uint64_t size = tile.sizes[a];
      if ((size > 1) != spanned || size == axis.size) continue;
      addCut(launch, axis, size, a == tile.layout.elements.channelAxis);
    }
  }
  launch.blocks = std::max(launch.shape.walk.items, 1U);
}

// The worse the other modes do on a layout, the smaller the copy that repays a permute's slow
// start.
bool repaysPermute(const Layout& layout, const KernelEnds& ends, uint64_t word) {
  const uint64_t bytes = layout.bytes();
  if (touchesHost(ends)) {
    return word < 4 && layout.run < kWideBytes && bytes >= tuning::linkPermuteBytes();
  }
  if (bytes < tuning::channelPermuteBytes() || layout.run >= 2 * kSectorBytes ||
      layout.alone(kDst).run < 2 * kSectorBytes) {
    return false;
  }
  if (!layout.transposes()) return word == 1 && bytes >= tuning::bytewisePermuteBytes();

  constexpr uint64_t kShortAxis = 32;
  const int read = layout.fastestAxis(kSrc);
  const bool writesShort = layout.axes[0].size < kShortAxis;
  const bool hasChannels = read > 1 && (writesShort || layout.axes[read].size < kShortAxis);
  if (hasChannels || layout.run > word || word == kWideBytes) return true;
  return word == 1 &&
         bytes >= (writesShort ? tuning::bytewisePermuteBytes() : tuning::tiledPermuteBytes());
}

void complete(Launch& launch, const Tile& tile, std::array<uint32_t*, 2> exactWords = {}) {
  const auto& [src, dst] = tile.images;
  launch.at = {tile.layout.address[kSrc], tile.layout.address[kDst]};
  launch.permute = {};
  launch.permute.images = {src.describe(tile.sizes, 0, exactWords[kSrc]),
                           dst.describe(tile.sizes, src.bytes(), exactWords[kDst])};
  launch.sharedBytes = tile.sharedBytes();
  addLanes(launch.permute, tile, launch.shape.wordBytes);
  addTiles(launch, tile);
}

}  // namespace

bool shapePermute(Launch& launch, const Layout& layout, const KernelEnds& ends) {
  if (layout.rank == 0 || !repaysPermute(layout, ends, launch.shape.wordBytes)) return false;
  const Tile tile(layout, ends);
  const auto& [src, dst] = tile.images;
  if (std::min(src.rowBytes, dst.rowBytes) < kWideBytes) return false;

  launch.shape.mode = kernel::Mode::kPermute;
  complete(launch, tile);
  return true;
}

void shapeConvertedTiles(Launch& launch, Layout layout, const KernelEnds& ends) {
  // Lanes need an axis to run along, other than that of the channels.
  if (layout.rank == (layout.elements.channelAxis < 0 ? 0 : 1))
    layout.axes[layout.rank++] = {1, {0, 0}};
  const Tile tile(layout, ends);
  auto& [src, dst] = launch.convert.ends;
  launch.shape.mode = kernel::Mode::kConvert;
  launch.shape.wordBytes = layout.run;
  const bool isThin = tile.images[kDst].rowBytes < kWideBytes;
  complete(launch, tile,
           {isArray(ends[kSrc]) ? &src.wordBytes : nullptr,
            isArray(ends[kDst]) || isThin ? &dst.wordBytes : nullptr});
}

}  // namespace m3d
