// The process's host threads.
#pragma once

#include <functional>

#include "base/tuning.h"

namespace m3d {

// Calls work(i) for each i below `count`, on the caller and on the pool. `work` must not throw.
class ParallelFor {
 public:
  enum class Hours : uint8_t {
    kShift,  // It pauses when the NoJsScope ends, so it may touch a JavaScript buffer. Oldest
             // first.
    kSpare,  // It goes on while JavaScript runs, on threads that have nothing else to do.
  };
  struct JobSlot;

  ParallelFor(Hours hours, uint64_t count, std::function<void(uint64_t)> work);
  ParallelFor(const ParallelFor&) = delete;
  ~ParallelFor() { pause(); }

  // Sets up to `threads` - 1 helpers to work on it, unless some are. Returns how many it has: none
  // if the pool is full of errands.
  uint64_t post(uint64_t threads);
  bool done() const;
  // Joins in until the deadline. True once all is done.
  bool finish(Deadline deadline);
  // Takes back the calls that have not begun, and waits for the others.
  void pause();

 private:
  bool takeOne();

  Hours hours_;
  uint64_t count_;
  std::function<void(uint64_t)> work_;
  uint64_t next_ = 0;             // Stale while there is a slot.
  JobSlot* slot_ = nullptr;       // Where the pool finds it.
  ParallelFor* older_ = nullptr;  // The one that was posted before it in this thread's NoJsScope.
};

// A time in which this thread runs no JavaScript. ParallelFors of kShift are posted only during
// one.
class NoJsScope {
 public:
  NoJsScope() = default;
  NoJsScope(const NoJsScope&) = delete;
  ~NoJsScope();
};

}  // namespace m3d
