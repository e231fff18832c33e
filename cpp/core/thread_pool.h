// The process's host threads.
#pragma once

#include <functional>

#include "core/tuning.h"

namespace m3d {

// Calls work(i) for each i below `count`, on the caller and on the pool. `work` must not throw.
class Errand {
 public:
  enum class Hours : uint8_t {
    kShift,  // It pauses when the Shift ends, so it may touch a JavaScript buffer. Oldest first.
    kSpare,  // It goes on while JavaScript runs, on threads that have nothing else to do.
  };
  struct Desk;

  Errand(Hours hours, uint64_t count, std::function<void(uint64_t)> work);
  Errand(const Errand&) = delete;
  ~Errand() { pause(); }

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
  uint64_t next_ = 0;        // Stale while there is a desk.
  Desk* desk_ = nullptr;     // Where the pool finds it.
  Errand* older_ = nullptr;  // The one that was posted before it in this thread's Shift.
};

// A time in which this thread runs no JavaScript. Errands of kShift are posted only during one.
class Shift {
 public:
  Shift() = default;
  Shift(const Shift&) = delete;
  ~Shift();
};

}  // namespace m3d
