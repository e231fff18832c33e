#include "runtime/engine_thread.h"

#include <utility>

#include "base/tuning.h"
#include "platform/threads.h"

namespace m3d {

bool EngineThread::runSoon() { return request(Clock::now() + Micros(tuning::graceMicros())); }

bool EngineThread::request(Deadline due) {
  std::unique_lock lock(mutex_);
  due_ = std::min(due_, due);
  requested_ = true;
  if (!thread_.joinable() && !stopping_)
    thread_ = tryStartThread("m3d engine", [this] { serve(); });
  if (due < sleepsUntil_) {
    sleepsUntil_ = due;
    lock.unlock();
    changed_.notify_one();
  }
  return thread_.joinable();
}

void EngineThread::postpone() {
  const std::lock_guard lock(mutex_);
  if (due_ != Deadline{}) due_ = kNever;
}

void EngineThread::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void EngineThread::serve() {
  reduceTimerSlack();
  for (std::unique_lock lock(mutex_); !stopping_;) {
    const Deadline now = Clock::now();
    if (due_ <= now) {
      due_ = kNever;
      working_ = true;
      lock.unlock();
      const Deadline again = work_();
      lock.lock();
      working_ = false;
      due_ = std::min(due_, again);
      continue;
    }
    // While requests keep coming it naps for the grace period, so that they need not wake it.
    const Deadline napEnd = now + Micros(tuning::graceMicros());
    const Deadline until = std::exchange(requested_, false) ? std::min(due_, napEnd) : due_;
    sleepsUntil_ = until;
    if (until == kNever) {
      changed_.wait(lock);
    } else {
      changed_.wait_until(lock, until);
    }
    sleepsUntil_ = {};
  }
}

}  // namespace m3d
