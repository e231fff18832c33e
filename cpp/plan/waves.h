#pragma once

#include <span>

#include "copy/copy.h"

namespace m3d {

// Cuts a sequence into waves, in linear time. The copies of one wave may run in any order.
Vector<std::span<const Copy>> waves(std::span<const Copy> copies);

// Whether the parts of one copy may write bytes that they read.
bool overlapsItself(std::span<const Copy> parts);

}  // namespace m3d
