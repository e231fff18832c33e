// The process's host threads. They work only while a caller is inside `shareWork`, which is what
// makes it safe for them to touch a JavaScript buffer.
#pragma once

#include <functional>

#include "core/tuning.h"

namespace m3d {

// Calls work(i) for i from `first` up, on the caller and up to `threads` - 1 others, until `end` or
// the deadline. Returns the first i that is left. `work` must not throw.
uint64_t shareWork(uint64_t first, uint64_t end, uint64_t threads, Deadline deadline,
                   const std::function<void(uint64_t)>& work);

inline void relaxCpu() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace m3d
