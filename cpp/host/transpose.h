// Host transposes, a square of vectors at a time.
#pragma once

#include "geometry/layout.h"

namespace m3d::host {

// Whether each side holds a vector or more of neighbouring elements, along an axis of its own.
bool isTranspose(const Layout& layout);
void transpose(const Layout& layout);

}  // namespace m3d::host
