#include "geometry/tiling.h"

#include <algorithm>

#include "geometry/swap.h"

namespace m3d {

Tiling::Tiling(const Layout& whole, uint64_t tileBytes)
    : whole_(whole),
      run_(whole.run <= tileBytes ? whole.run : std::bit_floor(tileBytes)),
      count_(ceilDiv(whole.run, run_)) {
  constexpr uint64_t kLineBytes = 256;
  uint64_t room = tileBytes / run_;
  const auto grow = [&](int axis, uint64_t limit) {
    const uint64_t total = room * size_[axis];
    size_[axis] = std::max(size_[axis], std::min({whole.axes[axis].size, total, limit}));
    room = total / size_[axis];
  };
  const std::optional<Layout> plain = transposeUnderSwap(whole);
  if (plain) grow(0, UINT64_MAX);
  const uint64_t elementBytes = run_ * size_[0];
  const uint64_t squareSide = uint64_t{1} << (std::bit_width(room >> 1) / 2);
  for (const Side side : kSides) {
    const int axis = plain ? plain->fastestAxis(side) + 1 : whole.fastestAxis(side);
    if (axis >= 0 && magnitude(whole.axes[axis].stride[side]) < kLineBytes) {
      grow(axis, std::min(kLineBytes / elementBytes, squareSide));
    }
  }
  for (int a = 0; a < whole.rank; ++a) {
    grow(a, UINT64_MAX);
    count_ *= ceilDiv(whole.axes[a].size, size_[a]);
  }
}

Layout Tiling::tile(uint64_t index) const {
  Layout part = whole_;
  const auto cut = [&](uint64_t& size, uint64_t tileSize, const std::array<int64_t, 2>& stride) {
    if (tileSize == size) return;
    const uint64_t tiles = ceilDiv(size, tileSize);
    const uint64_t start = index % tiles * tileSize;
    index /= tiles;
    size = std::min(tileSize, size - start);
    for (const Side side : kSides) part.address[side] += start * stride[side];
  };
  cut(part.run, run_, {1, 1});
  for (int a = 0; a < part.rank; ++a) cut(part.axes[a].size, size_[a], part.axes[a].stride);
  return part;
}

}  // namespace m3d
