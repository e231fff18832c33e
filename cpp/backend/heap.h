#pragma once

#include "backend/allocation.h"

namespace m3d {

// Zeroed host memory that no queue reaches. `released` is called when its last owner lets go.
std::shared_ptr<Allocation> allocateOnHeap(Kind kind, uint64_t bytes,
                                           std::function<void()> released = {});

}  // namespace m3d
