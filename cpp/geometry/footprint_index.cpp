#include "geometry/footprint_index.h"

#include <algorithm>

namespace m3d {

FootprintGroup::FootprintGroup(const Footprint& member)
    : space(member.space), run(std::bit_ceil(member.layout.run)), rank(member.layout.rank) {
  for (int a = 0; a < rank; ++a) {
    axes[a] = {member.layout.axes[a].stride[kDst], std::bit_ceil(member.layout.axes[a].size)};
  }
}

StartRegion::StartRegion(const FootprintGroup& group, const Footprint& query)
    : run_(query.layout.run + group.run - 1) {
  auto both = axes_.begin();
  uint64_t reach = group.run - 1;
  for (int a = 0; a < group.rank; ++a) {
    *both++ = group.axes[a];
    reach += group.axes[a].first * (group.axes[a].second - 1);
  }
  for (int a = 0; a < query.layout.rank; ++a) {
    *both++ = {query.layout.axes[a].stride[kDst], query.layout.axes[a].size};
  }
  std::sort(axes_.begin(), both);
  begin_ = static_cast<int64_t>(query.layout.address[kDst] - reach);

  // Makes the axes nest. One that does not is merged, with all below it, into a longer run.
  uint64_t extent = run_;
  for (auto axis = axes_.begin(); axis != both; ++axis) {
    const auto [stride, size] = *axis;
    const bool nests = stride >= extent;
    extent += stride * (size - 1);
    if (rank_ > 0 && axes_[rank_ - 1].first == stride) {
      axes_[rank_ - 1].second += size - 1;
    } else if (nests) {
      axes_[rank_++] = {stride, size};
    } else {
      run_ = extent;
      rank_ = 0;
    }
  }
}

uint64_t StartRegion::firstFrom(uint64_t address) const {
  if (static_cast<int64_t>(address) <= begin_) return begin_;
  const uint64_t offset = firstOffsetFrom(address - begin_, rank_);
  return offset == kNone ? kNone : begin_ + offset;
}

uint64_t StartRegion::firstOffsetFrom(uint64_t offset, int rank) const {
  if (rank == 0) return offset < run_ ? offset : kNone;
  const auto [stride, size] = axes_[rank - 1];
  const uint64_t index = offset / stride;
  if (index >= size) return kNone;
  const uint64_t inner = firstOffsetFrom(offset % stride, rank - 1);
  if (inner != kNone) return index * stride + inner;
  return index + 1 < size ? (index + 1) * stride : kNone;
}

}  // namespace m3d
