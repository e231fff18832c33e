// Wakes a sleeping event loop when one of some fences has passed.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "backend/backend.h"

namespace m3d {

// It polls, ever more slowly. A blocking wait would need a thread for each stream, and a host
// function is never called once the context has failed.
class Watcher {
 public:
  explicit Watcher(std::function<void()> wake) : wake_(std::move(wake)) {}
  ~Watcher();

  // Replaces the fences being watched. `wake` is called at most once for them, on another thread.
  void watch(std::vector<std::shared_ptr<Fence>> fences);

 private:
  void serve();

  std::function<void()> wake_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::shared_ptr<Fence>> fences_;
  Deadline since_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace m3d
