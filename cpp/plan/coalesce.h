// Joins boxes that lie on a grid. One copy of them all walks memory in order, where the boxes would
// jump about, and it needs no table.
#pragma once

#include <span>

#include "copy/copy.h"

namespace m3d {

// The copies must not depend on each other, and may change places.
Vector<Copy> coalesce(std::span<const Copy> copies);

}  // namespace m3d
