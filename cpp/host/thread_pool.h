// The process's host threads.
#pragma once

#include <atomic>
#include <functional>

namespace m3d {

// Where threads claim the iterations of a posted loop, without a lock. Slots are never freed, so a
// thread may keep a pointer to one. It then finds nothing to do there, or helps a later loop.
class JobSlot {
 public:
  // Runs up to `most` iterations on this thread. False if there was none to claim.
  bool help(uint64_t most);
  bool hasUnclaimed() const { return unclaimed_ > 0; }

 private:
  friend class ParallelFor;
  friend class ThreadPool;

  alignas(64) std::atomic<int64_t> unclaimed_ = 0;  // Failed claims take it below zero.
  alignas(64) std::atomic<uint64_t> finished_ = 0;
  alignas(64) std::atomic<bool> taken_ = false;
  std::atomic<uint64_t> helpers_ = 0;
  std::atomic<uint64_t> turn_ = 0;  // The lowest is served first.
  // A thread reads these only once it has claimed an iteration, for which the owner waits.
  uint64_t count_ = 0;
  const std::function<void(uint64_t)>* body_ = nullptr;
};

// Calls body(i) once for each i below `count`, on the pool and on any thread that joins in through
// its slot. One thread at a time may use the object itself.
class ParallelFor {
 public:
  // `body` must not throw.
  ParallelFor(uint64_t count, std::function<void(uint64_t)> body)
      : count_(count), body_(std::move(body)) {}
  ParallelFor(const ParallelFor&) = delete;
  ~ParallelFor() { pause(); }

  // Lets the iterations run, and wakes up to `helpers` pool threads. False if no slot is free.
  bool post(uint64_t helpers);
  // Takes back the iterations that have not begun, and waits for the others.
  void pause();

  // Null unless it is posted.
  JobSlot* slot() const { return slot_; }
  bool done() const { return (slot_ != nullptr ? slot_->finished_.load() : finished_) == count_; }

 private:
  const uint64_t count_;
  const std::function<void(uint64_t)> body_;
  uint64_t finished_ = 0;  // Stale while there is a slot.
  JobSlot* slot_ = nullptr;
};

}  // namespace m3d
