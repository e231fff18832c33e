// The system's virtual memory.
#pragma once

#include "base/arithmetic.h"

namespace m3d {

inline constexpr uint64_t kPageBytes = 4 * kKiB;
inline constexpr uint64_t kHugePageBytes = 2 * kMiB;

// The memory that the process may use: the machine's, or a container's limit. Node knows both, so
// the facade sets it. Without Node, as in the unit tests, it is 16 GiB.
uint64_t physicalMemoryBytes();
void setPhysicalMemoryBytes(uint64_t bytes);

// Zeroed and faulted in, as huge pages where the system allows. A child process does not inherit
// them. `bytes` is a multiple of kHugePageBytes. Returns 0 if there is no room.
uint64_t mapHugePages(uint64_t bytes);
void unmapPages(uint64_t address, uint64_t bytes);

// Says whether the whole huge pages between two addresses should be faulted in as such.
void adviseHugePages(uint64_t begin, uint64_t end, bool huge = true);
// Faults pages in, by writing a zero to each.
void touchPages(uint64_t begin, uint64_t end);
bool isReadable(uint64_t address);

}  // namespace m3d
