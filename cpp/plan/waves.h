#pragma once

#include <span>

#include "copy/copy.h"

namespace m3d {

// Cuts a sequence into waves, in linear time. The copies of one wave may run in any order.
Vector<std::span<const Copy>> waves(std::span<const Copy> copies);

}  // namespace m3d
