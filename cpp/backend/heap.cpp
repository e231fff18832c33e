#include "backend/heap.h"

#include <cstdlib>

#include "backend/reclaimer.h"
#include "base/error.h"
#include "platform/pages.h"

namespace m3d {

std::shared_ptr<Allocation> allocateOnHeap(Kind kind, uint64_t bytes,
                                           std::function<void()> released) {
  // Rows that start on a cache line are copied faster.
  constexpr uint64_t kAlignment = 64;
  void* block = std::calloc(bytes + 2 * kAlignment, 1);
  if (block == nullptr) fail(kOutOfMemory, "", "cannot allocate ", bytes, " bytes of host memory");
  const uint64_t address = roundUp(reinterpret_cast<uint64_t>(block), kAlignment);
  // With huge pages, a sparse write would commit all of it. A dense write asks for them later.
  adviseHugePages(address, address + bytes, false);
  auto allocation = std::make_shared<Allocation>(kind, address, bytes);
  allocation->onHeap = true;
  allocation->release = [block, released = std::move(released)] {
    if (released) released();
    hostReclaimer().post([block] { std::free(block); });
  };
  return allocation;
}

}  // namespace m3d
