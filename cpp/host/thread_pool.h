// The process's host threads.
#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "base/clock.h"

namespace m3d {

// Calls body(i) once for each i below `count`, on the pool and on any thread that joins in.
//
// One thread at a time may call `post` and `pause`. Other threads may hold the object for longer
// than `body` is valid, but call that only between the two.
class ParallelFor : public std::enable_shared_from_this<ParallelFor> {
 public:
  // `body` must not throw.
  ParallelFor(uint64_t count, std::function<void(uint64_t)> body)
      : count_(count), body_(std::move(body)) {}

  // Lets the iterations run, and wakes up to `helpers` pool threads for them.
  void post(uint64_t helpers);
  // Takes back the iterations that have not begun, and waits for the others.
  void pause();
  // Runs up to `most` iterations on this thread. False if there was none to take.
  bool help(uint64_t most);

  bool hasUnclaimed() const { return unclaimed_ > 0; }
  bool done() const { return finished_ == count_; }
  // The time that all threads together have spent in `body`.
  Clock::duration busyTime() const { return Clock::duration(busyTicks_); }

 private:
  static constexpr int64_t kPaused = INT64_MIN / 2;

  const uint64_t count_;
  const std::function<void(uint64_t)> body_;
  bool inPool_ = false;
  alignas(64) std::atomic<int64_t> unclaimed_ = kPaused;  // Failed claims decrement it too.
  alignas(64) std::atomic<uint64_t> finished_ = 0;
  std::atomic<Clock::rep> busyTicks_ = 0;
};

}  // namespace m3d
