// The strided loops of one host thread.
#pragma once

#include "core/layout.h"

namespace m3d {

// Where long rows are left once written.
enum class Store : uint8_t {
  kCached,
  kStreamed,  // In memory. The quickest for the host, but it slows a device that reads meanwhile.
  kDemoted,   // In the cache that the cores share, where that can be asked for; else as kStreamed.
};

// The layout is normalized for kDst.
void copyOnHost(const Layout& layout, Store store);
void fillOnHost(const Layout& layout, uint64_t pattern, Store store);

bool isTranspose(const Layout& layout);

}  // namespace m3d
