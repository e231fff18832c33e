#include "host/thread_pool.h"

#include <algorithm>
#include <array>
#include <condition_variable>
#include <utility>
#include <vector>

#include "base/tuning.h"
#include "platform/threads.h"

namespace m3d {
namespace {

// A loop that wants n helpers gets threads 0 to n - 1, so the others can stay asleep.
class Pool {
 public:
  void add(std::shared_ptr<ParallelFor> loop, uint64_t helpers) {
    helpers = grow(std::min(helpers, kMaxThreads));
    {
      const std::lock_guard lock(mutex_);
      loops_.push_back({std::move(loop), helpers});
      // A thread that has not seen an earlier call yet must still be woken for it.
      for (const Posted& posted : loops_) {
        if (posted.loop->hasUnclaimed()) helpers = std::max(helpers, posted.helpers);
      }
      wanted_ = helpers;
      ++calls_;
    }
    wake(0);
  }

  void remove(const ParallelFor& loop) {
    const std::lock_guard lock(mutex_);
    std::erase_if(loops_, [&](const Posted& posted) { return posted.loop.get() == &loop; });
  }

 private:
  static constexpr uint64_t kMaxThreads = 63;
  static constexpr uint64_t kWakesPerThread = 3;

  struct Posted {
    std::shared_ptr<ParallelFor> loop;
    uint64_t helpers;
  };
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

  std::shared_ptr<ParallelFor> oldestFor(uint64_t index) {
    const std::lock_guard lock(mutex_);
    for (const auto& [loop, helpers] : loops_) {
      if (index < helpers && loop->hasUnclaimed()) return loop;
    }
    return nullptr;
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
      if (const auto loop = oldestFor(index)) {
        loop->help(UINT64_MAX);
      } else {
        awaitCall(index, seen);
      }
    }
  }

  std::mutex growing_;
  std::atomic<uint64_t> started_ = 0;
  alignas(64) SpinningMutex mutex_;
  std::vector<Posted> loops_;  // Oldest first.
  alignas(64) std::atomic<uint64_t> calls_ = 0;
  std::atomic<uint64_t> wanted_ = 0;
  std::array<Sleeper, kMaxThreads> sleepers_;
};

// Never destroyed: its threads outlive static destructors.
Pool& pool() {
  static Pool& instance = *new Pool;
  return instance;
}

}  // namespace

void ParallelFor::post(uint64_t helpers) {
  const uint64_t left = count_ - finished_;
  unclaimed_ = static_cast<int64_t>(left);
  inPool_ = helpers > 0 && left > 1;
  if (inPool_) pool().add(shared_from_this(), std::min(helpers, left - 1));
}

void ParallelFor::pause() {
  const int64_t left = unclaimed_.exchange(kPaused);
  if (left <= kPaused) return;
  const uint64_t claimed = count_ - std::max<int64_t>(left, 0);
  for (SpinWait spin; finished_ != claimed;) spin();
  if (std::exchange(inPool_, false)) pool().remove(*this);
}

bool ParallelFor::help(uint64_t most) {
  const Deadline start = Clock::now();
  uint64_t made = 0;
  for (int64_t claim = 0; made < most && (claim = unclaimed_--) > 0; ++made) body_(count_ - claim);
  if (made == 0) return false;
  busyTicks_ += (Clock::now() - start).count();
  finished_ += made;
  return true;
}

}  // namespace m3d
