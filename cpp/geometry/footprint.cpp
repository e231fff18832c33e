#include "geometry/footprint.h"

#include <algorithm>

#include "geometry/frame.h"

namespace m3d {
namespace {

Frame frameOf(const Footprint& a, const Footprint& b) {
  Frame frame(std::min(a.base, b.base));
  frame.learn(a.layout, kDst);
  frame.learn(b.layout, kDst);
  return frame;
}

// Two footprints as boxes of a frame that has as many of their strides as it can.
struct Comparison {
  Comparison(const Footprint& a, const Footprint& b) : frame(frameOf(a, b)) {
    const std::array layouts{&a.layout, &b.layout};
    for (const Layout* layout : layouts) {
      for (int axis = 0; axis < layout->rank; ++axis) frame.refine(layout->axes[axis].stride[kDst]);
    }
    for (int i = 0; i < 2; ++i) {
      frame.enclose(boxes[i], *layouts[i], kDst);
      fillsBox[i] = frame.layoutOf(boxes[i]).bytes() == layouts[i]->bytes() && nests(*layouts[i]);
    }
  }

  // Whether each stride steps over all that lies below it, so that no byte is counted twice.
  static bool nests(const Layout& layout) {
    uint64_t extent = layout.run;
    for (int a = 0; a < layout.rank; ++a) {
      const uint64_t stride = layout.axes[a].stride[kDst];
      if (stride < extent) return false;
      extent += stride * (layout.axes[a].size - 1);
    }
    return true;
  }

  bool meet() const { return frame.meet(boxes[0], boxes[1]); }
  bool isExact() const { return fillsBox[0] && fillsBox[1]; }

  std::array<Footprint, 2> split(const Footprint& whole) const {
    Layout first = whole.layout;
    Layout second = first;
    uint64_t offset = 0;
    if (first.rank == 0) {
      offset = first.run = frame.edgeWithin(whole.range()) - first.address[kDst];
      second.run -= offset;
    } else {
      Axis& outer = first.axes[first.rank - 1];
      outer.size /= 2;
      second.axes[first.rank - 1].size -= outer.size;
      offset = outer.size * outer.stride[kDst];
    }
    second.address[kDst] += offset;
    return {Footprint(first, kDst, whole.space, whole.base),
            Footprint(second, kDst, whole.space, whole.base)};
  }

  Frame frame;
  std::array<Box, 2> boxes;
  std::array<bool, 2> fillsBox{};
};

bool areApart(const Footprint& a, const Footprint& b) {
  return a.space != b.space || !a.range().meets(b.range());
}

bool splitsFirst(const Comparison& both, const Footprint& a, const Footprint& b) {
  if (both.fillsBox[0] || both.fillsBox[1]) return both.fillsBox[1];
  return a.range().end - a.range().begin >= b.range().end - b.range().begin;
}

}  // namespace

Footprint::Footprint(const Layout& copy, Side side, uintptr_t space, uint64_t base)
    : layout(copy.alone(side)), space(space), base(base) {
  while (layout.rank > 0 && layout.axes[layout.rank - 1].stride[kDst] == 0) --layout.rank;
}

bool mayOverlap(const Footprint& a, const Footprint& b) {
  if (areApart(a, b)) return false;
  const Frame frame = frameOf(a, b);
  std::array<Box, 2> boxes;
  frame.enclose(boxes[0], a.layout, kDst);
  frame.enclose(boxes[1], b.layout, kDst);
  return frame.meet(boxes[0], boxes[1]);
}

bool overlaps(const Footprint& a, const Footprint& b, int64_t& budget) {
  if (!mayOverlap(a, b)) return false;
  const Comparison both(a, b);
  if (!both.meet()) return false;
  if (both.isExact() || --budget < 0) return true;
  const bool first = splitsFirst(both, a, b);
  return std::ranges::any_of(both.split(first ? a : b), [&](const Footprint& part) {
    return overlaps(part, first ? b : a, budget);
  });
}

void subtract(const Footprint& a, const Footprint& b, int64_t& budget,
              std::vector<Footprint>& rest) {
  if (!mayOverlap(a, b)) return rest.push_back(a);
  const Comparison both(a, b);
  if (!both.meet() || (!both.isExact() && --budget < 0)) return rest.push_back(a);

  if (both.isExact()) {
    auto [left, hole] = both.boxes;
    // Peels off the slabs on either side of the hole, along the longest stride first.
    for (int d = both.frame.dims() - 1; d >= 0; --d) {
      const auto keep = [&](uint64_t low, uint64_t high) {
        Box slab = left;
        slab.low[d] = low;
        slab.high[d] = high;
        rest.emplace_back(both.frame.layoutOf(slab), kDst, a.space, a.base);
      };
      if (left.low[d] < hole.low[d]) keep(left.low[d], hole.low[d] - 1);
      if (left.high[d] > hole.high[d]) keep(hole.high[d] + 1, left.high[d]);
      left.low[d] = std::max(left.low[d], hole.low[d]);
      left.high[d] = std::min(left.high[d], hole.high[d]);
    }
  } else if (splitsFirst(both, a, b)) {
    for (const Footprint& part : both.split(a)) subtract(part, b, budget, rest);
  } else {
    const auto [first, second] = both.split(b);
    std::vector<Footprint> parts;
    subtract(a, first, budget, parts);
    for (const Footprint& part : parts) subtract(part, second, budget, rest);
  }
}

}  // namespace m3d
