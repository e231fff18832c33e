// The bytes that one side of a copy touches, and set operations on them.
#pragma once

#include <vector>

#include "geometry/layout.h"

namespace m3d {

// It stays meaningful after the memory is gone.
struct Footprint {
  // Addresses can only be compared within one `space`. `base` is where the memory starts.
  Footprint(const Layout& copy, Side side, uintptr_t space, uint64_t base);

  Range range() const { return layout.range(kDst); }

  Layout layout;  // Both sides are the same, with positive strides in ascending order.
  uintptr_t space;
  uint64_t base;
};

// Quick. It errs towards true, but tells most boxes of one volume apart, whose address ranges
// interleave without sharing a byte.
bool mayOverlap(const Footprint& a, const Footprint& b);

// These two are exact. They split unlike footprints until the parts are boxes of one volume, and
// pay for each step out of `budget`. If that runs out, they answer true and subtract too little.
bool overlaps(const Footprint& a, const Footprint& b, int64_t& budget);
// Appends the parts of `a` outside `b` to `rest`. Neither may hold a byte twice.
void subtract(const Footprint& a, const Footprint& b, int64_t& budget,
              std::vector<Footprint>& rest);

}  // namespace m3d
