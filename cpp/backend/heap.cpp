#include "backend/heap.h"

#include <unistd.h>

#include <cstdlib>

#include "backend/reclaimer.h"
#include "base/error.h"
#include "runtime/host_work.h"

namespace m3d {

uint64_t physicalMemoryBytes() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

std::shared_ptr<Allocation> allocateOnHeap(Kind kind, uint64_t bytes,
                                           std::function<void()> released) {
  // Rows that start on a cache line are copied faster.
  constexpr uint64_t kAlignment = 64;
  void* block = std::calloc(bytes + 2 * kAlignment, 1);
  if (block == nullptr) fail(kOutOfMemory, "", "cannot allocate ", bytes, " bytes of host memory");
  const uint64_t address = roundUp(reinterpret_cast<uint64_t>(block), kAlignment);
  adviseHugePages(address, bytes);
  auto allocation = std::make_shared<Allocation>(kind, address, bytes);
  allocation->release = [block, released = std::move(released)] {
    releaseLater([=] {
      std::free(block);
      if (released) released();
    });
  };
  return allocation;
}

}  // namespace m3d
