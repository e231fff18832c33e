// The outcome of every call, and what a failure means for the calls behind it.
#pragma once

#include <deque>
#include <memory>

#include "plan/plan.h"
#include "runtime/failed_ranges.h"

namespace m3d {

// One call from JavaScript that will settle.
struct Request {
  uint64_t id = 0;
  Device* device = nullptr;
  std::shared_ptr<const Plan> plan;  // Null for a wait, and once settled.
  std::optional<Error> error;
  uint64_t admittedAt = 0;  // The version of the stale bytes that it was last checked against.
  uint64_t unsettledParts = 1;
  bool awaited = false;
  bool cancellable = false;
  bool started = false;
  bool settled = false;
};

struct Outcome {
  uint64_t id;
  std::unique_ptr<Error> error;
  std::shared_ptr<Device> device;  // It counts towards this one's queue until it is taken.
};

class CompletionQueue {
 public:
  std::shared_ptr<Request> open(Device& device, std::shared_ptr<const Plan> plan);
  // Call before each piece of a request's work. Fails the request if its source has gone stale.
  void admit(Request& request);
  // `known` says that the caller has already heard of the failure.
  void fail(Request& request, const Error& error, bool known = false);
  void settle(Request& request);
  // Reports checked copies that could not be planned as an awaited request that failed.
  uint64_t reject(const Batch& batch, const Error& error);

  bool hasOutcomes() const { return !outcomes_.empty(); }
  Outcome takeOutcome();

  bool hasFailedRanges() const { return !stale_.empty(); }
  void forgetFailuresBefore(uint64_t id) { stale_.forgetBefore(id); }
  uint64_t nextId() const { return nextId_; }

 private:
  uint64_t nextId_ = 1;
  std::deque<Outcome> outcomes_;
  FailedRanges stale_;
};

}  // namespace m3d
