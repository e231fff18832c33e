// The outcome of every request, and what a failure means for the requests behind it.
//
//   open -> start -> retire -> finish     on either thread
//        -> reap -> takeOutcome           on the JavaScript thread
#pragma once

#include <deque>

#include "runtime/request.h"

namespace m3d {

struct Outcome {
  uint64_t id;
  std::optional<Error> error;
};

class CompletionQueue {
 public:
  std::shared_ptr<Request> open(DeviceState& device, Request::Caller caller, Work work = {});
  uint64_t nextId() const { return nextId_; }

  bool mayInheritFailure(const Request& request) const {
    return failedRanges_.mayAffect(request.id);
  }
  void start(Request& request);
  // Call before each command. Fails the request if it would read what a failed one was to write.
  void admit(Request& request);
  void fail(Request& request, const Error& error);
  // The caller knows of the failure already, so later calls do not depend on it.
  void report(Request& request) { failedRanges_.report(*request.failure, nextId_ - 1); }
  // Its stream is past it.
  void retire(const std::shared_ptr<Request>& request);
  // One of its parts is done with its memory. A request that has not started may finish early.
  void finish(const std::shared_ptr<Request>& request);

  bool hasNews() const { return !finished_.empty() || !outcomes_.empty(); }
  // Gives finished requests their last check. The caller drops their work, outside the lock.
  void reap(Vector<Work>& released);
  std::optional<Outcome> takeOutcome(Vector<Work>& released);
  void dropAll(Vector<Work>& released);

  bool hasUnreportedFailures() const { return failedRanges_.hasUnreported(); }
  uint64_t failedRangeCount() const { return failedRanges_.size(); }
  void forgetFailuresBefore(uint64_t id) { failedRanges_.forgetBefore(id); }

 private:
  // Small, and without the request unless that failed: a burst leaves many thousands here.
  struct Reaped {
    uint64_t id;
    Request::Caller caller;
    std::shared_ptr<DeviceState> device;
    std::shared_ptr<Request> failed;
  };

  void setFailure(Request& request, Error error);
  std::optional<Error> inheritedError(Request& request);

  uint64_t nextId_ = 1;
  FailedRanges failedRanges_;
  std::vector<std::shared_ptr<Request>> finished_;
  std::deque<Reaped> outcomes_;
};

}  // namespace m3d
