// The process's host threads.
#pragma once

#include <functional>
#include <memory>

#include "core/tuning.h"

namespace m3d {

// Calls work(i) for i from `first` up, on the caller and up to `threads` - 1 others, until `end` or
// the deadline. Returns the first i that is left. `work` must not throw.
// No thread is still at work when this returns, so it may touch a JavaScript buffer.
uint64_t shareWork(uint64_t first, uint64_t end, uint64_t threads, Deadline deadline,
                   const std::function<void(uint64_t)>& work);

// Calls work(i) for each i below `count`, on threads that `shareWork` leaves idle. It goes on while
// JavaScript runs, so it may touch only memory that JavaScript cannot reach.
class Errand {
 public:
  struct State;

  Errand(uint64_t count, uint64_t threads, std::function<void(uint64_t)> work);
  Errand(const Errand&) = delete;
  // Drops the calls that have not begun, and waits for the others.
  ~Errand();

  // Whether it is unfinished, and has so many threads that the caller need not join in.
  bool isLeftToPool();
  // Joins in until the deadline. True once all is done.
  bool finish(Deadline deadline);

 private:
  void remindPool();

  std::shared_ptr<State> state_;
};

inline void relaxCpu() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace m3d
