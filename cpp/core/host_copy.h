// The strided loops of one host thread.
#pragma once

#include "core/layout.h"

namespace m3d {

// `streaming` writes past the caches. The layout is normalized for kDst.
void copyOnHost(const Layout& layout, bool streaming);
void fillOnHost(const Layout& layout, uint64_t pattern, bool streaming);

bool isTranspose(const Layout& layout);

}  // namespace m3d
