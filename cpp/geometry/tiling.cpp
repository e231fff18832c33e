#include "geometry/tiling.h"

#include <algorithm>
#include <utility>

#include "geometry/swap.h"

namespace m3d {

Tiling::Tiling(const Layout& whole, uint64_t tileBytes)
    : whole_(whole),
      run_(whole.run <= tileBytes || whole.converts() ? whole.run : std::bit_floor(tileBytes)),
      count_(ceilDiv(whole.run, run_)) {
  constexpr uint64_t kLineBytes = 256;
  uint64_t room = std::max<uint64_t>(tileBytes / run_, 1);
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
  // Takes the next digit of the index.
  const auto startOf = [&](uint64_t size, uint64_t tileSize) {
    const uint64_t tiles = ceilDiv(size, tileSize);
    return std::exchange(index, index / tiles) % tiles * tileSize;
  };
  if (run_ < part.run) {
    const uint64_t start = startOf(part.run, run_);
    part.run = std::min(run_, part.run - start);
    for (uint64_t& address : part.address) address += start;
  }
  for (int a = 0; a < part.rank; ++a) {
    const uint64_t size = part.axes[a].size;
    if (size_[a] == size) continue;
    const uint64_t start = startOf(size, size_[a]);
    part.narrow(a, start, std::min(size_[a], size - start));
  }
  return part;
}

}  // namespace m3d
