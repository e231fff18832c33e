#include "core/background.h"

#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <thread>

namespace m3d {
namespace {

constexpr std::chrono::seconds kPatience{2};

// The sanitizers know the timed waits of the system clock only.
auto outOfPatience() { return std::chrono::system_clock::now() + kPatience; }

class Releaser {
 public:
  Releaser() { std::thread(&Releaser::serve, this).detach(); }

  void post(std::function<void()> release) {
    const std::lock_guard lock(mutex_);
    queue_.push_back(std::move(release));
    ++posted_;
    changed_.notify_all();
  }

  void await() {
    std::unique_lock lock(mutex_);
    const uint64_t target = posted_;
    while (released_ < target &&
           changed_.wait_until(lock, outOfPatience()) != std::cv_status::timeout) {
    }
  }

 private:
  void serve() {
    for (std::unique_lock lock(mutex_);; ++released_, changed_.notify_all()) {
      changed_.wait(lock, [&] { return !queue_.empty(); });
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
