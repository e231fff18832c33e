#include "runtime/watcher.h"

#include <sys/prctl.h>

#include <algorithm>

#include "backend/reclaimer.h"

namespace m3d {
namespace {

bool hasPassed(const std::shared_ptr<Fence>& fence) {
  const std::shared_lock gate(exitGate());
  try {
    return fence->done();
  } catch (const Error&) {
    return true;  // The engine will ask again, and deal with the answer.
  }
}

}  // namespace

Watcher::~Watcher() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void Watcher::watch(std::vector<std::shared_ptr<Fence>> fences) {
  const std::lock_guard lock(mutex_);
  fences_ = std::move(fences);
  if (fences_.empty()) return;
  since_ = Clock::now();
  if (!thread_.joinable()) thread_ = std::thread(&Watcher::serve, this);
  changed_.notify_one();
}

void Watcher::serve() {
  prctl(PR_SET_TIMERSLACK, 1000);  // The default would add 50 µs to every sleep.
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    if (fences_.empty()) {
      changed_.wait(lock);
    } else if (std::ranges::any_of(fences_, hasPassed)) {
      fences_.clear();
      wake_();
    } else {
      const auto pause =
          std::clamp<Clock::duration>((Clock::now() - since_) / 256, Micros(20), Micros(1000));
      changed_.wait_for(lock, pause);
    }
  }
}

}  // namespace m3d
