#include "backend/reclaimer.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <thread>

#include "base/tuning.h"

namespace m3d {
namespace {

constexpr std::chrono::seconds kPatience{2};

// The sanitizers know the timed waits of the system clock only.
using WaitClock = std::chrono::system_clock;

auto outOfPatience() { return WaitClock::now() + kPatience; }

struct Spare {
  SpareKey key;
  uint64_t address;
  std::function<void()> release;
  WaitClock::time_point due = WaitClock::now() + Micros(tuning::kSpareMicros);
};

class Releaser {
 public:
  Releaser() { std::thread(&Releaser::serve, this).detach(); }

  void post(std::function<void()> release) {
    const std::lock_guard lock(mutex_);
    enqueue(std::move(release));
  }

  void keep(Spare spare) {
    const std::lock_guard lock(mutex_);
    spares_.push_back(std::move(spare));
    if (!napping_) changed_.notify_all();
  }

  std::optional<uint64_t> take(const SpareKey& key) {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find(spares_, key, &Spare::key);
    if (found == spares_.end()) {
      giveUpSpares();
      return std::nullopt;
    }
    const uint64_t address = found->address;
    spares_.erase(found);
    return address;
  }

  void await() {
    std::unique_lock lock(mutex_);
    giveUpSpares();
    const uint64_t target = posted_;
    while (released_ < target &&
           changed_.wait_until(lock, outOfPatience()) != std::cv_status::timeout) {
    }
  }

 private:
  void enqueue(std::function<void()> release) {
    queue_.push_back(std::move(release));
    ++posted_;
    changed_.notify_all();
  }

  void giveUpSpares(WaitClock::time_point dueBy = WaitClock::time_point::max()) {
    for (; !spares_.empty() && spares_.front().due <= dueBy; spares_.pop_front()) {
      enqueue(std::move(spares_.front().release));
    }
  }

  void awaitWork(std::unique_lock<std::mutex>& lock) {
    for (giveUpSpares(WaitClock::now()); queue_.empty(); giveUpSpares(WaitClock::now())) {
      napping_ = !spares_.empty();
      if (napping_) {
        const auto due = spares_.front().due;
        changed_.wait_until(lock, due);
      } else {
        changed_.wait(lock);
      }
    }
  }

  void serve() {
    for (std::unique_lock lock(mutex_);; ++released_, changed_.notify_all()) {
      awaitWork(lock);
      std::function<void()> release = std::move(queue_.front());
      queue_.pop_front();
      lock.unlock();
      {
        const std::shared_lock gate(exitGate());
        release();
        release = nullptr;
      }
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> queue_;
  std::deque<Spare> spares_;
  bool napping_ = false;  // Then the thread will look at the spares without being woken.
  uint64_t posted_ = 0;
  uint64_t released_ = 0;
};

// Never destroyed: its thread outlives static destructors.
Releaser& releaser() {
  static Releaser& instance = *new Releaser;
  return instance;
}

}  // namespace

void releaseLater(std::function<void()> release) { releaser().post(std::move(release)); }

void releaseUnlessTaken(const SpareKey& key, uint64_t address, std::function<void()> release) {
  releaser().keep({key, address, std::move(release)});
}

std::optional<uint64_t> takeSpare(const SpareKey& key) { return releaser().take(key); }

void awaitReleases() { releaser().await(); }

std::shared_timed_mutex& exitGate() {
  static auto& gate = *new std::shared_timed_mutex;
  return gate;
}

void closeGateAtExit() {
  static_cast<void>(
      std::atexit([] { static_cast<void>(exitGate().try_lock_until(outOfPatience())); }));
}

}  // namespace m3d
