#include "geometry/partition.h"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace m3d {
namespace {

static_assert(kMaxWideRank - kMaxRank <= kMaxRank, "a Layout must hold the extra axes");

constexpr uint64_t kLineBytes = 64;
// Within these bounds, the cost of a part is small beside that of moving its bytes.
constexpr uint64_t kLeastPartBytes = 4 * kKiB;
constexpr uint64_t kMostParts = 1 << 16;

struct Cut {
  uint32_t axes = 0;  // A bit for each.
  uint64_t parts = 1;
};

// Takes the shortest axes. `keepsLines` spares those that step within a cache line, since each
// part would then touch every line. The channel axis always stays.
Cut cutOf(const WideLayout& whole, bool keepsLines) {
  const auto cost = [&](int a) {
    const auto& [size, stride] = whole.axes[a];
    const uint64_t written = magnitude(stride[kDst]);
    const uint64_t gap = stride[kSrc] == 0 ? written : std::min(written, magnitude(stride[kSrc]));
    return std::tuple(a == whole.elements.channelAxis,
                      keepsLines && gap < kLineBytes ? kLineBytes - gap : 0, size, ~gap);
  };
  std::array<int, kMaxWideRank> order{};
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order.begin(), order.begin() + whole.rank, {}, cost);
  Cut cut;
  for (int n = 0; n < whole.rank - kMaxRank; ++n) {
    cut.axes |= 1U << order[n];
    cut.parts *= whole.axes[order[n]].size;
  }
  return cut;
}

uint32_t extraAxes(const WideLayout& whole) {
  const Cut local = cutOf(whole, true);
  const Cut fewest = cutOf(whole, false);
  const uint64_t affordable = std::min(whole.bytes() / kLeastPartBytes, kMostParts);
  return local.parts <= std::max(affordable, fewest.parts) ? local.axes : fewest.axes;
}

}  // namespace

Partition::Partition(const WideLayout& whole)
    : first_{whole.address, whole.run, 0, whole.elements} {
  const uint32_t extra = extraAxes(whole);
  for (int a = 0; a < whole.rank; ++a) {
    Layout& layout = (extra >> a & 1) != 0 ? extra_ : first_;
    if (a == whole.elements.channelAxis)
      first_.elements.channelAxis = static_cast<int16_t>(first_.rank);
    layout.axes[layout.rank++] = whole.axes[a];
  }
  first_.normalize(kDst);
}

Layout Partition::part(uint64_t index) const {
  Layout part = first_;
  for (int a = 0; a < extra_.rank; ++a) {
    const auto& [size, stride] = extra_.axes[a];
    for (const Side side : kSides) part.address[side] += index % size * stride[side];
    index /= size;
  }
  return part;
}

}  // namespace m3d
