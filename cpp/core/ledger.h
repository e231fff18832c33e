// The outcome of every call, and what a failure means for the calls behind it.
#pragma once

#include <deque>
#include <map>

#include "core/hazards.h"
#include "core/plan.h"

namespace m3d {

// One call from JavaScript that will settle.
struct Request {
  uint64_t id = 0;
  Device* device = nullptr;
  std::shared_ptr<const Plan> plan;  // Null for a wait, and once settled.
  std::optional<Error> error;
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

class Ledger {
 public:
  std::shared_ptr<Request> open(Device& device, std::shared_ptr<const Plan> plan);
  // Fails the request instead if it would read bytes that a failed one was to write.
  void start(Request& request);
  // `known` says that the caller has already heard of the failure.
  void fail(Request& request, const Error& error, bool known = false);
  void settle(Request& request);
  // Reports checked copies that could not be planned as an awaited request that failed.
  uint64_t reject(const Batch& batch, const Error& error);

  bool hasOutcomes() const { return !outcomes_.empty(); }
  Outcome takeOutcome();

  bool hasStaleBytes() const { return !stale_.empty(); }
  // Forgets failures that no request from `id` on can depend upon.
  void forgetBefore(uint64_t id);
  uint64_t nextId() const { return nextId_; }

 private:
  // Requests made after the failed one, and before its caller could know, must not read these.
  struct Stale {
    uint64_t lastAffected;
    Error cause;
    std::vector<Footprint> bytes;
  };

  void markStale(uint64_t id, uint64_t lastAffected, const Batch& batch, const Error& cause);

  uint64_t nextId_ = 1;
  std::deque<Outcome> outcomes_;
  std::map<uint64_t, Stale> stale_;  // By the failed request's id.
};

}  // namespace m3d
