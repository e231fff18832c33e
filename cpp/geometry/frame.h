// Reads addresses as coordinates in a volume, whose strides are guessed from the copies at hand.
// The bytes of a copy then lie in a box, and boxes are easy to compare.
#pragma once

#include "geometry/layout.h"

namespace m3d {

inline constexpr int kDims = kMaxRank + 1;
using Point = std::array<uint64_t, kDims>;

// Both corners are inside.
struct Box {
  Point low{};
  Point high{};
};

class Frame {
 public:
  explicit Frame(uint64_t base) : base_(base) {}

  int dims() const { return dims_; }

  // Takes the layout's strides if they tell more about the volume than those seen so far.
  void learn(const Layout& layout, Side side);
  // Adds a stride if that divides the longer ones and is divided by the shorter ones.
  void refine(uint64_t stride);

  // Grows a box of zeros until it holds one side of the layout.
  void enclose(Box& box, const Layout& layout, Side side) const;
  // The bytes of a box, as both sides of a layout.
  Layout layoutOf(const Box& box) const;
  // An address inside the range, at an edge of as long a stride as possible.
  uint64_t edgeWithin(Range range) const;

  bool meet(const Box& a, const Box& b) const {
    for (int d = 0; d < dims_; ++d) {
      if (a.high[d] < b.low[d] || b.high[d] < a.low[d]) return false;
    }
    return true;
  }

 private:
  void add(Point& point, uint64_t offset, uint64_t times) const;

  uint64_t base_;
  Point unit_{1};
  int dims_ = 1;
};

}  // namespace m3d
