#include "runtime/completion_queue.h"

#include <algorithm>

#include "runtime/device.h"

namespace m3d {

std::shared_ptr<Request> CompletionQueue::open(Device& device, std::shared_ptr<const Plan> plan) {
  auto request = makeRecycled<Request>();
  request->id = nextId_++;
  request->device = &device;
  request->plan = std::move(plan);
  return request;
}

void CompletionQueue::admit(Request& request) {
  request.started = true;
  if (request.error) return;
  if (request.device->broken) return fail(request, *request.device->broken);
  if (!request.plan || stale_.empty() ||
      std::exchange(request.admittedAt, stale_.version()) == stale_.version()) {
    return;
  }
  const Error* cause = stale_.admit(request.id, *request.plan->batch);
  if (cause == nullptr) return;
  fail(request, *cause);
  request.error->field.clear();
  request.error->message.insert(0, "an earlier copy that this one depends on failed: ");
}

void CompletionQueue::fail(Request& request, const Error& error, bool known) {
  if (request.error || request.settled) return;
  request.error = error;
  if (!request.plan || request.device->broken) return;
  stale_.add(request.id, *request.plan->batch, error);
  if (known || !request.awaited) stale_.limit(request.id, nextId_ - 1);
}

uint64_t CompletionQueue::reject(const Batch& batch, const Error& error) {
  stale_.add(nextId_, batch, error);
  outcomes_.push_back({nextId_, std::make_unique<Error>(error), nullptr});
  return nextId_++;
}

void CompletionQueue::settle(Request& request) {
  if (request.settled || --request.unsettledParts > 0) return;
  request.settled = true;
  if (!request.error) request.error = request.device->broken;
  request.plan.reset();
  if (!request.awaited) return;
  outcomes_.push_back({request.id,
                       request.error ? std::make_unique<Error>(*request.error) : nullptr,
                       request.device->shared_from_this()});
}

Outcome CompletionQueue::takeOutcome() {
  Outcome outcome = std::move(outcomes_.front());
  outcomes_.pop_front();
  if (outcome.device) --outcome.device->stats.queueDepth;
  stale_.limit(outcome.id, nextId_ - 1);
  return outcome;
}

}  // namespace m3d
