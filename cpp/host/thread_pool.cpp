#include "host/thread_pool.h"

#include <algorithm>
#include <array>
#include <cassert>
#include <condition_variable>
#include <span>
#include <utility>

#include "base/clock.h"
#include "base/tuning.h"
#include "platform/threads.h"

namespace m3d {

// A loop that wants n helpers gets threads 0 to n - 1, so the others can stay asleep.
class ThreadPool {
 public:
  // Never destroyed: its threads outlive static destructors.
  static ThreadPool& instance() {
    static ThreadPool& pool = *new ThreadPool;
    return pool;
  }

  // Null if all are taken.
  JobSlot* takeSlot() {
    for (size_t index = 0; index < slots_.size(); ++index) {
      if (slots_[index].taken_ || slots_[index].taken_.exchange(true)) continue;
      for (size_t used = usedSlots_; used <= index;)
        usedSlots_.compare_exchange_weak(used, index + 1);
      return &slots_[index];
    }
    return nullptr;
  }

  // Sends threads to a slot that has been filled.
  void call(JobSlot& slot, uint64_t helpers) {
    slot.turn_ = calls_.load();
    slot.helpers_ = helpers = grow(std::min(helpers, kMaxThreads));
    // A thread that has not seen an earlier call yet must still be woken for it.
    for (const JobSlot& other : usedSlots()) {
      if (const uint64_t its = other.helpers_; its > helpers && other.hasUnclaimed()) helpers = its;
    }
    wanted_ = helpers;
    ++calls_;
    wake(0);
  }

 private:
  static constexpr uint64_t kMaxThreads = 63;
  static constexpr uint64_t kWakesPerThread = 3;

  struct alignas(64) Sleeper {
    std::mutex mutex;
    std::condition_variable woken;
    std::atomic<bool> asleep = false;
  };

  // Returns how many of `count` threads there are. If the system refuses more, these do the work.
  uint64_t grow(uint64_t count) {
    if (started_ >= count) return count;
    const std::lock_guard lock(growing_);
    for (; started_ < count; ++started_) {
      std::thread thread = tryStartThread("m3d pool", [this, index = +started_] { serve(index); });
      if (!thread.joinable()) return started_;
      thread.detach();
    }
    return count;
  }

  void wake(uint64_t index) {
    if (index >= wanted_ || !sleepers_[index].asleep) return;
    Sleeper& sleeper = sleepers_[index];
    {
      const std::lock_guard lock(sleeper.mutex);
      sleeper.asleep = false;
    }
    sleeper.woken.notify_one();
  }

  std::span<JobSlot> usedSlots() { return std::span(slots_).first(usedSlots_); }

  JobSlot* oldestFor(uint64_t index) {
    JobSlot* oldest = nullptr;
    for (JobSlot& slot : usedSlots()) {
      if (index >= slot.helpers_ || !slot.hasUnclaimed()) continue;
      if (oldest == nullptr || slot.turn_ < oldest->turn_) oldest = &slot;
    }
    return oldest;
  }

  void awaitCall(uint64_t index, uint64_t seen) {
    const auto isCalled = [&] { return calls_ != seen && index < wanted_; };
    const Deadline sleepAt = Clock::now() + Micros(tuning::spinMicros());
    for (SpinWait spin; Clock::now() < sleepAt; spin()) {
      if (isCalled()) return;
    }
    Sleeper& self = sleepers_[index];
    std::unique_lock lock(self.mutex);
    self.asleep = true;
    if (isCalled()) self.asleep = false;
    self.woken.wait(lock, [&] { return !self.asleep; });
  }

  void serve(uint64_t index) {
    for (;;) {
      const uint64_t seen = calls_;
      // A wake is a system call, so the threads pass it on as a tree.
      for (uint64_t k = 1; k <= kWakesPerThread; ++k) wake(index * kWakesPerThread + k);
      if (JobSlot* slot = oldestFor(index)) {
        slot->help(UINT64_MAX);
      } else {
        awaitCall(index, seen);
      }
    }
  }

  std::mutex growing_;
  std::atomic<uint64_t> started_ = 0;
  std::atomic<size_t> usedSlots_ = 0;  // None past these has ever been taken.
  std::array<JobSlot, 128> slots_;
  alignas(64) std::atomic<uint64_t> calls_ = 0;
  std::atomic<uint64_t> wanted_ = 0;
  std::array<Sleeper, kMaxThreads> sleepers_;
};

bool JobSlot::help(uint64_t most) {
  uint64_t made = 0;
  for (int64_t claim = 0; made < most && (claim = unclaimed_--) > 0; ++made)
    (*body_)(count_ - claim);
  if (made > 0) finished_ += made;
  return made > 0;
}

bool ParallelFor::post(uint64_t helpers) {
  assert(slot_ == nullptr);
  slot_ = ThreadPool::instance().takeSlot();
  if (slot_ == nullptr) return false;
  const uint64_t left = count_ - finished_;
  slot_->count_ = count_;
  slot_->body_ = &body_;
  slot_->finished_ = finished_;
  slot_->unclaimed_ = static_cast<int64_t>(left);
  if (helpers > 0 && left > 1) ThreadPool::instance().call(*slot_, std::min(helpers, left - 1));
  return true;
}

void ParallelFor::pause() {
  if (slot_ == nullptr) return;
  finished_ = count_ - std::max<int64_t>(slot_->unclaimed_.exchange(0), 0);
  for (SpinWait spin; slot_->finished_ != finished_;) spin();
  slot_->helpers_ = 0;
  std::exchange(slot_, nullptr)->taken_ = false;
}

}  // namespace m3d
