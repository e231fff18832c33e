// Tells when all the jobs that a device held at some moment have retired. Each job is counted once,
// however many streams and waiters there are.
#pragma once

#include "runtime/completion_queue.h"

namespace m3d {

class Epochs {
 public:
  // Returns the job's epoch.
  uint64_t addJob() {
    ++epochs_.back().jobs;
    return first_ + epochs_.size() - 1;
  }

  void retireJob(uint64_t epoch, CompletionQueue& completions) {
    --epochs_[epoch - first_].jobs;
    finishWaiters(completions);
  }

  // Finishes a part of the request once the jobs added so far have retired.
  void addWaiter(std::shared_ptr<Request> request, CompletionQueue& completions) {
    epochs_.back().waiter = std::move(request);
    epochs_.emplace_back();
    finishWaiters(completions);
  }

 private:
  struct Epoch {
    uint64_t jobs;
    std::shared_ptr<Request> waiter;
  };

  void finishWaiters(CompletionQueue& completions) {
    for (; epochs_.front().waiter && epochs_.front().jobs == 0; epochs_.pop_front(), ++first_) {
      completions.finish(epochs_.front().waiter);
    }
  }

  std::deque<Epoch> epochs_ = std::deque<Epoch>(1);  // Only the last has no waiter.
  uint64_t first_ = 0;
};

}  // namespace m3d
