#include "backend/reclaimer.h"

#include <utility>

#include "platform/exit_gate.h"
#include "platform/threads.h"

namespace m3d {
namespace {

constexpr std::chrono::seconds kPatience{2};
// Asking may burn a core while it blocks, so the pause before asking again doubles.
constexpr std::chrono::milliseconds kShortestPause{20};
constexpr std::chrono::milliseconds kLongestPause{1000};

}  // namespace

void Reclaimer::post(std::function<void()> release) {
  if (!tryPost(Clock::now(), release)) release();
}

bool Reclaimer::postAt(Deadline time, std::function<void()> release) {
  return tryPost(time, release);
}

// Takes `release` over only if it succeeds.
bool Reclaimer::tryPost(Deadline time, std::function<void()>& release) {
  const std::lock_guard lock(mutex_);
  if (!started_) {
    std::thread thread = tryStartThread("m3d reclaimer", [this] { serve(); });
    if (!thread.joinable()) return false;
    thread.detach();
    started_ = true;
  }
  const auto added = queue_.emplace(time, std::move(release));
  if (added == queue_.begin()) changed_.notify_all();
  return true;
}

void Reclaimer::flush() {
  std::unique_lock lock(mutex_);
  const Deadline now = flushedUpTo_ = Clock::now();
  changed_.notify_all();
  while ((releasing_ || (!queue_.empty() && queue_.begin()->first <= now)) &&
         changed_.wait_for(lock, kPatience) != std::cv_status::timeout) {
  }
}

void Reclaimer::serve() {
  const auto unlocked = [](std::unique_lock<std::mutex>& lock, auto call) {
    lock.unlock();
    {
      const ExitGuard guard;
      call();
    }
    lock.lock();
  };
  auto pause = kShortestPause;
  for (std::unique_lock lock(mutex_);;) {
    changed_.wait(lock, [&] { return !queue_.empty(); });
    const Deadline due = queue_.begin()->first;
    if (due > Clock::now()) {
      changed_.wait_until(lock, due);
      continue;
    }
    bool allowed = due <= flushedUpTo_;
    if (!allowed) unlocked(lock, [&] { allowed = mayRelease_(); });
    if (!allowed) {
      changed_.wait_for(lock, pause, [&] { return due <= flushedUpTo_; });
      pause = std::min(2 * pause, kLongestPause);
      continue;
    }
    pause = kShortestPause;
    auto release = std::move(queue_.extract(queue_.begin()).mapped());
    releasing_ = true;
    unlocked(lock, [&] { std::exchange(release, nullptr)(); });
    releasing_ = false;
    changed_.notify_all();
  }
}

Reclaimer& hostReclaimer() {
  static Reclaimer& instance = *new Reclaimer;
  return instance;
}

}  // namespace m3d
