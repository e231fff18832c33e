// The system's virtual memory.
#pragma once

#include "base/arithmetic.h"

namespace m3d {

inline constexpr uint64_t kPageBytes = 4 * kKiB;
inline constexpr uint64_t kHugePageBytes = 2 * kMiB;

uint64_t physicalMemoryBytes();

// Says whether the whole huge pages between two addresses should be faulted in as such.
void adviseHugePages(uint64_t begin, uint64_t end, bool huge = true);
// Faults pages in, by writing a zero to each.
void touchPages(uint64_t begin, uint64_t end);
bool isReadable(uint64_t address);

}  // namespace m3d
