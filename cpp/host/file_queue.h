// The file work of one transfer. It runs on threads of its own, which may block for as long as the
// disk likes: the thread pool's and the engine's never wait for one.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <optional>

#include "base/error.h"

namespace m3d {

class FileQueue {
 public:
  // `buffer` is host::kFileBufferBytes of the calling thread's own. It may throw Error.
  using Body = std::function<void(uint64_t piece, uint64_t buffer)>;

  explicit FileQueue(uint64_t threads) : threads_(threads) {}
  FileQueue(const FileQueue&) = delete;
  // Cancels, and waits for the pieces that have begun.
  ~FileQueue();

  // Jobs are numbered from 0, and end in that order. Throws if no thread can be started.
  uint64_t post(uint64_t pieces, Body body);
  // Drops the pieces that have not begun. A piece that throws does the same.
  void cancel();

  // Whether no thread will touch the job's memory again.
  bool hasEnded(uint64_t job) const { return job < endedJobs_; }
  bool isIdle() const { return endedJobs_ == postedJobs_; }
  // Of the first piece that threw.
  std::optional<Error> error() const;

 private:
  friend class FileThreads;

  struct Job {
    Body body;
    uint64_t pieces;
    uint64_t begun = 0;
    uint64_t ended = 0;
  };

  // These need the lock of FileThreads.
  Job* nextJob();
  void dropUnbegun();
  void popEnded();

  const uint64_t threads_;
  uint64_t postedJobs_ = 0;
  std::atomic<uint64_t> endedJobs_ = 0;
  std::atomic<bool> hasFailed_ = false;
  std::deque<Job> jobs_;
  uint64_t running_ = 0;
  std::optional<Error> error_;
};

}  // namespace m3d
