#include "platform/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <array>

namespace m3d {

uint64_t mapHugePages(uint64_t bytes) {
  void* mapping = mmap(nullptr, bytes + kHugePageBytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return 0;
  const auto start = reinterpret_cast<uint64_t>(mapping);
  const uint64_t address = roundUp(start, kHugePageBytes);
  if (address > start) unmapPages(start, address - start);
  unmapPages(address + bytes, start + kHugePageBytes - address);
#ifdef __linux__
  madvise(reinterpret_cast<void*>(address), bytes, MADV_DONTFORK);
#endif
  adviseHugePages(address, address + bytes);
  touchPages(address, address + bytes);
  return address;
}

void unmapPages(uint64_t address, uint64_t bytes) {
  munmap(reinterpret_cast<void*>(address), bytes);
}

#ifdef __linux__
void adviseHugePages(uint64_t begin, uint64_t end, bool huge) {
  begin = roundUp(begin, kHugePageBytes);
  end -= end % kHugePageBytes;
  if (begin >= end) return;
  madvise(reinterpret_cast<void*>(begin), end - begin, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}
#else
void adviseHugePages(uint64_t, uint64_t, bool) {}
#endif

// Asks the kernel, which answers EFAULT where a read of our own would crash.
bool isReadable(uint64_t address) {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) return false;
  const bool readable = write(ends[1], reinterpret_cast<const void*>(address), 8) == 8;
  for (const int end : ends) close(end);
  return readable;
}

}  // namespace m3d
