// The host work of all streams: by priority, and then first come, first served. Only a few jobs are
// in the thread pool at a time, so that an urgent one never waits for long.
#pragma once

#include <map>
#include <optional>

#include "base/error.h"
#include "base/recycling.h"
#include "copy/memory.h"
#include "host/thread_pool.h"
#include "runtime/run_queue.h"
#include "runtime/thread_governor.h"

namespace m3d {

class HostQueue;

// Destroying a job withdraws it, and waits for the threads that are in it.
class HostJob {
 public:
  struct Spec {
    uint64_t pieces;
    std::function<void(uint64_t)> runPiece;
    Vector<const Memory*> memories;  // Those that it touches.
    uint64_t cost;
    uint64_t threads;
  };

  // `waiter` is woken when the job is done.
  HostJob(HostQueue& queue, Spec spec, int priority, Task& waiter);
  HostJob(const HostJob&) = delete;
  ~HostJob();

  bool done() const { return done_; }
  // Set if it ended early, because JavaScript took a borrowed buffer away.
  const std::optional<Error>& error() const { return error_; }

 private:
  friend class HostQueue;
  using Place = std::pair<int, uint64_t>;  // Priority, arrival.

  HostQueue& queue_;
  const Vector<const Memory*> memories_;
  const uint64_t cost_;
  const uint64_t threads_;
  ParallelFor loop_;
  const Place place_;
  Task& waiter_;
  bool borrows_ = false;
  bool done_ = false;
  std::optional<Error> error_;
};

class HostQueue {
 public:
  bool hasRunnable() const { return !arrivals_.empty() || !posted_.empty() || !stable_.empty(); }
  // Whether a job needs the JavaScript thread to stay inside a native call.
  bool hasBorrowed() const { return borrowedJobs_ > 0; }
  bool hasStable() const {
    return !stable_.empty() || posted_.size() + borrowed_.size() > borrowedJobs_;
  }
  // Whether the pool's threads are likely to be awake.
  bool isWarm() const;

  // Ends finished jobs and posts the next. Only the JavaScript thread posts borrowed ones, and it
  // must call `pauseBorrowed` before it returns to JavaScript. True if anything moved.
  bool advance(Driver driver);
  void pauseBorrowed();
  // Where the driving thread can help, if anywhere.
  JobSlot* slotToHelp() const;

  ThreadGovernor governor;
  // Set when a transfer adds its last job, so that its end can be expected.
  bool transferEndsSoon = false;

 private:
  friend class HostJob;
  using Line = std::map<HostJob::Place, HostJob*>;

  void remove(HostJob& job);
  void end(HostJob& job);
  bool post(HostJob& job);

  uint64_t arrivalCount_ = 0;
  // Not sorted into a line at once, since the call that made one may go on to hold its buffer.
  Line arrivals_;
  Line stable_;
  Line borrowed_;
  std::vector<HostJob*> posted_;
  uint64_t borrowedJobs_ = 0;
  Deadline lastEnd_;
};

}  // namespace m3d
