// Which copies touch the same bytes. Answers err towards "they may", and are exact for boxes of one
// volume, whose address ranges interleave without sharing a byte.
#pragma once

#include <span>

#include "copy/copy.h"

namespace m3d {

// The bytes on one side of a copy. It stays meaningful after the memory is gone.
struct Footprint {
  Footprint(const Copy& copy, Side side)
      : layout(copy.layout),
        side(side),
        space(copy.memory[side]->addressSpace()),
        base(copy.memory[side]->address),
        range(copy.layout.range(side)) {}

  Layout layout;
  Side side;
  uintptr_t space;
  uint64_t base;
  Range range;
};

bool mayOverlap(const Footprint& a, const Footprint& b);
// False where it is not plain to see.
bool covers(const Footprint& outer, const Footprint& inner);
bool overlapsItself(const Copy& copy);

// Cuts a sequence into waves, in linear time. The copies of one wave may run in any order.
Vector<std::span<const Copy>> waves(std::span<const Copy> copies);

}  // namespace m3d
