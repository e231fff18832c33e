#include "geometry/frame.h"

#include <algorithm>

namespace m3d {

void Frame::learn(const Layout& layout, Side side) {
  if (layout.rank < dims_) return;
  const Layout alone = layout.alone(side);
  if (alone.rank < dims_) return;
  dims_ = 1;
  for (int a = 0; a < alone.rank; ++a) {
    const uint64_t stride = alone.axes[a].stride[side];
    if (stride > unit_[dims_ - 1]) unit_[dims_++] = stride;
  }
}

void Frame::refine(uint64_t stride) {
  const auto end = unit_.begin() + dims_;
  const auto longer = std::upper_bound(unit_.begin(), end, stride);
  const uint64_t shorter = longer[-1];
  if (dims_ == kDims || shorter == stride || stride % shorter != 0) return;
  if (longer != end && *longer % stride != 0) return;
  std::shift_right(longer, end + 1, 1);
  *longer = stride;
  ++dims_;
}

inline void Frame::add(Point& point, uint64_t offset, uint64_t times) const {
  for (int d = dims_ - 1; d > 0; --d) {
    if (offset < unit_[d]) continue;
    const uint64_t steps = offset == unit_[d] ? 1 : offset / unit_[d];
    point[d] += steps * times;
    offset -= steps * unit_[d];
  }
  point[0] += offset * times;
}

void Frame::enclose(Box& box, const Layout& layout, Side side) const {
  uint64_t offset = layout.range(side).begin - base_;
  for (int d = dims_ - 1; d > 0; --d) {
    box.low[d] = box.high[d] = offset / unit_[d];
    offset %= unit_[d];
  }
  box.low[0] = offset;
  box.high[0] = offset + layout.rowBytes(side) - 1;
  for (int a = 0; a < layout.rank; ++a) {
    add(box.high, magnitude(layout.axes[a].stride[side]), layout.axes[a].size - 1);
  }
  // What runs past the end of a row covers whole rows, and likewise further up.
  uint64_t reach = 0;
  for (int d = 1; d < dims_; ++d) {
    reach += box.high[d - 1] * unit_[d - 1];
    if (reach < unit_[d]) continue;
    box.high[d] += reach / unit_[d];
    reach = unit_[d] - 1;
    // If a slice is a whole number of rows, running into the next one keeps the place in a row.
    for (int inner = unit_[d] % unit_[d - 1] == 0 ? d - 1 : 0; inner < d; ++inner) {
      box.low[inner] = 0;
      box.high[inner] = (unit_[inner + 1] - 1) / unit_[inner];
    }
  }
}

Layout Frame::layoutOf(const Box& box) const {
  Layout layout;
  layout.address.fill(base_ + box.low[0]);
  layout.run = box.high[0] - box.low[0] + 1;
  for (int d = 1; d < dims_; ++d) {
    const auto stride = static_cast<int64_t>(unit_[d]);
    layout.axes[layout.rank++] = {box.high[d] - box.low[d] + 1, {stride, stride}};
    for (uint64_t& address : layout.address) address += box.low[d] * unit_[d];
  }
  return layout;
}

uint64_t Frame::edgeWithin(Range range) const {
  uint64_t origin = base_;
  for (int d = dims_ - 1; d > 0; --d) {
    const uint64_t first = (range.begin - origin) / unit_[d];
    const uint64_t last = (range.end - 1 - origin) / unit_[d];
    if (first < last) {
      const bool startsAtEdge = origin + first * unit_[d] == range.begin;
      return origin + (startsAtEdge ? last : first + 1) * unit_[d];
    }
    origin += first * unit_[d];
  }
  return range.begin + (range.end - range.begin) / 2;
}

}  // namespace m3d
