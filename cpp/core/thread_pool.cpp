#include "core/thread_pool.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>

namespace m3d {

struct Errand::State {
  // False if no call was left to make.
  bool takeOne() {
    const uint64_t index = next++;
    if (index >= count) return false;
    work(index);
    ++done;
    return true;
  }

  const uint64_t count;
  const uint64_t helpers;
  const std::function<void(uint64_t)> work;
  std::atomic<uint64_t> next = 0;
  std::atomic<uint64_t> done = 0;
};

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
    share_ = &share;
    wanted_ = grow(helpers);
    ++round_;
    wake(0);
    share.take();
    ++round_;
    // A helper that lost its core gets it back sooner if this thread stops spinning.
    for (int spins = 0; inside_ != 0; ++spins) {
      spins < 4096 ? relaxCpu() : std::this_thread::yield();
    }
  }

  // Returns how many of `count` helpers there are.
  uint64_t grow(uint64_t count) {
    count = std::min(count, kMaxHelpers);
    if (started_ >= count) return count;
    const std::lock_guard lock(growing_);
    try {
      for (; started_ < count; ++started_) {
        std::thread(&Pool::serve, this, started_.load()).detach();
      }
    } catch (const std::system_error&) {
      return started_;  // At the process's thread limit, the threads there are do the work.
    }
    return count;
  }

  // Takes the place of any other errand, whose owner will post that one again.
  void post(std::shared_ptr<Errand::State> errand) {
    {
      const std::lock_guard lock(errandMutex_);
      wantedForErrand_ = errand->helpers;
      errand_ = std::move(errand);
    }
    wake(0);
  }

 private:
  static constexpr uint64_t kMaxHelpers = 63;
  static constexpr uint64_t kWakesPerHelper = 3;
  static constexpr uint64_t kSpinsPerYield = 128;

  struct alignas(64) Helper {
    std::mutex mutex;
    std::condition_variable woken;
    std::atomic<bool> asleep = false;
  };

  void runErrand() {
    std::unique_lock lock(errandMutex_);
    const auto errand = errand_;
    lock.unlock();
    if (errand->takeOne()) return;
    lock.lock();
    if (errand_ == errand) wantedForErrand_ = 0;
  }

  void wake(uint64_t index) {
    if ((index >= wanted_ && index >= wantedForErrand_) || !helpers_[index].asleep) return;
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
    uint64_t spins = 0;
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
      } else if (index < wantedForErrand_) {
        wakeNext();
        runErrand();
      } else if (Clock::now() < idleAt) {
        // The system may have woken this thread on the core of the one that it is waiting for.
        ++spins % kSpinsPerYield != 0 ? relaxCpu() : std::this_thread::yield();
        continue;
      } else {
        std::unique_lock lock(self.mutex);
        self.asleep = true;
        if (openRound() != 0 || index < wantedForErrand_) self.asleep = false;
        self.woken.wait(lock, [&] { return !self.asleep; });
        lock.unlock();
        wakeNext();
      }
      idleAt = Clock::now() + Micros(tuning::kPoolPollMicros);
    }
  }

  std::mutex turn_;
  std::mutex growing_;
  std::atomic<uint64_t> started_ = 0;
  std::mutex errandMutex_;
  std::shared_ptr<Errand::State> errand_;
  Share* share_ = nullptr;
  alignas(64) std::atomic<uint64_t> round_ = 0;  // Odd while `share_` is open.
  std::atomic<uint64_t> wanted_ = 0;
  std::atomic<uint64_t> wantedForErrand_ = 0;
  alignas(64) std::atomic<uint64_t> inside_ = 0;
  std::array<Helper, kMaxHelpers> helpers_;
};

// Never destroyed: its threads outlive static destructors.
Pool& pool() {
  static Pool& instance = *new Pool;
  return instance;
}

}  // namespace

uint64_t shareWork(uint64_t first, uint64_t end, uint64_t threads, Deadline deadline,
                   const std::function<void(uint64_t)>& work) {
  Share share{first, end, deadline, work};
  threads = std::min(threads, end - first);
  threads > 1 ? pool().run(share, threads - 1) : share.take();
  return std::min(share.next.load(), end);
}

Errand::Errand(uint64_t count, uint64_t threads, std::function<void(uint64_t)> work)
    : state_(new State{count, pool().grow(std::min(threads - 1, count)), std::move(work)}) {
  remindPool();
}

Errand::~Errand() {
  const uint64_t begun = std::min(state_->next.exchange(state_->count), state_->count);
  while (state_->done < begun) std::this_thread::yield();
}

void Errand::remindPool() {
  if (state_->next < state_->count) pool().post(state_);
}

bool Errand::isLeftToPool() {
  if (state_->helpers < tuning::kUnaidedHelpers) return false;
  remindPool();
  return state_->done < state_->count;
}

bool Errand::finish(Deadline deadline) {
  remindPool();
  while (state_->done < state_->count && Clock::now() < deadline) {
    if (!state_->takeOne()) std::this_thread::yield();
  }
  return state_->done == state_->count;
}

}  // namespace m3d
