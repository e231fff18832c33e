#pragma once

#include "copy/memory.h"

namespace m3d {

uint64_t physicalMemoryBytes();

// Zeroed host memory that no queue reaches. `released` is called once it has been freed.
std::shared_ptr<Allocation> allocateOnHeap(Kind kind, uint64_t bytes,
                                           std::function<void()> released = {});

}  // namespace m3d
