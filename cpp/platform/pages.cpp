#include "platform/pages.h"

#include <atomic>

namespace m3d {
namespace {

std::atomic<uint64_t> physicalBytes = 16 * kKiB * kMiB;

}  // namespace

uint64_t physicalMemoryBytes() { return physicalBytes; }
void setPhysicalMemoryBytes(uint64_t bytes) { physicalBytes = bytes; }

void touchPages(uint64_t begin, uint64_t end) {
  for (uint64_t at = begin; at < end; at += kPageBytes) *reinterpret_cast<volatile char*>(at) = 0;
}

}  // namespace m3d
