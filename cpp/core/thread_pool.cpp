#include "core/thread_pool.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>

namespace m3d {
namespace {

struct Share {
  std::atomic<uint64_t> next;
  uint64_t end;
  Deadline deadline;
  const std::function<void(uint64_t)>& work;

  void take() {
    for (uint64_t index = next++; index < end; index = next++) {
      work(index);
      if (deadline != Deadline::max() && Clock::now() >= deadline) return;
    }
  }
};

class Pool {
 public:
  void run(Share& share, uint64_t helpers) {
    // While another JavaScript thread has the pool, this one gets on with its work alone.
    const std::unique_lock turn(turn_, std::try_to_lock);
    if (!turn) return share.take();
    grow(std::min(helpers, kMaxHelpers));
    share_ = &share;
    wanted_ = std::min(helpers, started_);
    ++round_;
    wake(0);
    share.take();
    ++round_;
    // A helper that lost its core gets it back sooner if this thread stops spinning.
    for (int spins = 0; inside_ != 0; ++spins) {
      spins < 4096 ? relaxCpu() : std::this_thread::yield();
    }
  }

 private:
  static constexpr uint64_t kMaxHelpers = 63;
  static constexpr uint64_t kWakesPerHelper = 3;

  struct alignas(64) Helper {
    std::mutex mutex;
    std::condition_variable woken;
    std::atomic<bool> asleep = false;
  };

  void grow(uint64_t count) {
    try {
      for (; started_ < count; ++started_) std::thread(&Pool::serve, this, started_).detach();
    } catch (const std::system_error&) {
      return;  // At the process's thread limit, the threads there are do the work.
    }
  }

  void wake(uint64_t index) {
    if (index >= wanted_ || !helpers_[index].asleep) return;
    Helper& helper = helpers_[index];
    {
      const std::lock_guard lock(helper.mutex);
      helper.asleep = false;
    }
    helper.woken.notify_one();
  }

  void serve(uint64_t index) {
    Helper& self = helpers_[index];
    uint64_t served = 0;
    const auto openRound = [&]() -> uint64_t {
      const uint64_t round = round_;
      return round % 2 == 1 && round != served && index < wanted_ ? round : 0;
    };
    // A wake is a system call, so helpers pass it on as a tree.
    const auto wakeNext = [&] {
      for (uint64_t k = 1; k <= kWakesPerHelper; ++k) wake(index * kWakesPerHelper + k);
    };
    for (Deadline idleAt = Clock::now() + Micros(tuning::kPoolPollMicros);;) {
      if (const uint64_t round = openRound(); round != 0) {
        served = round;
        wakeNext();
        ++inside_;
        if (round_ == round) share_->take();
        --inside_;
      } else if (Clock::now() < idleAt) {
        relaxCpu();
        continue;
      } else {
        std::unique_lock lock(self.mutex);
        self.asleep = true;
        if (openRound() != 0) self.asleep = false;
        self.woken.wait(lock, [&] { return !self.asleep; });
        lock.unlock();
        wakeNext();
      }
      idleAt = Clock::now() + Micros(tuning::kPoolPollMicros);
    }
  }

  std::mutex turn_;
  uint64_t started_ = 0;
  Share* share_ = nullptr;
  alignas(64) std::atomic<uint64_t> round_ = 0;  // Odd while `share_` is open.
  std::atomic<uint64_t> wanted_ = 0;
  alignas(64) std::atomic<uint64_t> inside_ = 0;
  std::array<Helper, kMaxHelpers> helpers_;
};

}  // namespace

uint64_t shareWork(uint64_t first, uint64_t end, uint64_t threads, Deadline deadline,
                   const std::function<void(uint64_t)>& work) {
  // Never destroyed: its threads outlive static destructors.
  static Pool& pool = *new Pool;
  Share share{first, end, deadline, work};
  threads = std::min(threads, end - first);
  threads > 1 ? pool.run(share, threads - 1) : share.take();
  return std::min(share.next.load(), end);
}

}  // namespace m3d
