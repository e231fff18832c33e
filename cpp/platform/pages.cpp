#include "platform/pages.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>

namespace m3d {

uint64_t physicalMemoryBytes() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

void adviseHugePages(uint64_t begin, uint64_t end, bool huge) {
  begin = roundUp(begin, kHugePageBytes);
  end -= end % kHugePageBytes;
  if (begin >= end) return;
  madvise(reinterpret_cast<void*>(begin), end - begin, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

void touchPages(uint64_t begin, uint64_t end) {
  for (uint64_t at = begin; at < end; at += kPageBytes) *reinterpret_cast<volatile char*>(at) = 0;
}

// Asks the kernel, which answers EFAULT where a read of our own would crash.
bool isReadable(uint64_t address) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return false;
  const bool readable = write(ends[1], reinterpret_cast<const void*>(address), 8) == 8;
  for (const int end : ends) close(end);
  return readable;
}

}  // namespace m3d
