// Frees memory on a thread of its own, since that can take milliseconds or far longer.
#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>

#include "base/clock.h"

namespace m3d {

// It must never be destroyed, because its thread is never joined.
class Reclaimer {
 public:
  // A release is put off while `mayRelease` says no. That is asked on the thread, and may block.
  explicit Reclaimer(std::function<bool()> mayRelease = [] { return true; })
      : mayRelease_(std::move(mayRelease)) {}

  // Releases run in order. If no thread can be started, this one runs here.
  void post(std::function<void()> release);
  // False, and nothing is done, if no thread can be started.
  bool postAt(Deadline time, std::function<void()> release);
  // Runs the releases that are due, whatever `mayRelease` says. It gives up on a stalled device.
  void flush();

 private:
  bool tryPost(Deadline time, std::function<void()>& release);
  void serve();

  const std::function<bool()> mayRelease_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::multimap<Deadline, std::function<void()>> queue_;
  Deadline flushedUpTo_;
  bool started_ = false;
  bool releasing_ = false;
};

// For what does not involve a GPU.
Reclaimer& hostReclaimer();

}  // namespace m3d
