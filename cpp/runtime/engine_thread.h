// The thread that moves an engine on while JavaScript runs. It works like an alarm clock, so that
// asking for it, and then finishing the work without it, seldom costs a system call.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "base/clock.h"

namespace m3d {

// Only the JavaScript thread calls it.
class EngineThread {
 public:
  // `work` returns when it should run again, or kNever.
  explicit EngineThread(std::function<Deadline()> work) : work_(std::move(work)) {}
  ~EngineThread() { stop(); }

  // These two return false if the thread cannot be started.
  bool runNow() { return request(Deadline{}); }
  bool runSoon();
  // Takes back `runSoon`, and the time that `work` asked for.
  void postpone();
  bool isWorking() const { return working_; }
  // For good. `work` must watch `isStopping`.
  void stop();
  bool isStopping() const { return stopping_; }

 private:
  bool request(Deadline due);
  void serve();

  const std::function<Deadline()> work_;
  std::mutex mutex_;
  std::condition_variable changed_;
  Deadline due_ = kNever;
  Deadline sleepsUntil_;  // In the past while the thread is awake.
  bool requested_ = false;
  std::atomic<bool> working_ = false;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace m3d
