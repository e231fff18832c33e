#include "core/ledger.h"

#include <algorithm>

#include "core/device.h"

namespace m3d {

std::shared_ptr<Request> Ledger::open(Device& device, std::shared_ptr<const Plan> plan) {
  auto request = makeRecycled<Request>();
  request->id = nextId_++;
  request->device = &device;
  request->plan = std::move(plan);
  return request;
}

void Ledger::start(Request& request) {
  if (std::exchange(request.started, true) || request.error) return;
  if (request.device->broken) return fail(request, *request.device->broken);
  if (!request.plan) return;
  // Latest first: in a chain of dependent copies, the neighbour is the one that matches.
  for (auto at = std::reverse_iterator(stale_.lower_bound(request.id)); at != stale_.rend(); ++at) {
    const Stale& stale = at->second;
    if (request.id > stale.lastAffected) continue;
    for (const Copy& copy : request.plan->batch->copies) {
      if (copy.isFill()) continue;
      const Footprint read(copy, kSrc);
      if (std::ranges::none_of(stale.bytes, [&](const auto& b) { return mayOverlap(b, read); }))
        continue;
      fail(request, stale.cause);
      request.error->field.clear();
      request.error->message.insert(0, "an earlier copy that this one depends on failed: ");
      return;
    }
  }
}

void Ledger::fail(Request& request, const Error& error, bool known) {
  if (request.error || request.settled) return;
  request.error = error;
  if (!request.plan || request.device->broken) return;
  markStale(request.id, known || !request.awaited ? nextId_ - 1 : UINT64_MAX, *request.plan->batch,
            error);
}

uint64_t Ledger::reject(const Batch& batch, const Error& error) {
  markStale(nextId_, UINT64_MAX, batch, error);
  outcomes_.push_back({nextId_, std::make_unique<Error>(error), nullptr});
  return nextId_++;
}

void Ledger::markStale(uint64_t id, uint64_t lastAffected, const Batch& batch, const Error& cause) {
  Stale stale{lastAffected, cause, {}};
  for (const Copy& copy : batch.copies) {
    if (!copy.memory[kDst]->fresh) stale.bytes.emplace_back(copy, kDst);
  }
  if (!stale.bytes.empty()) stale_.emplace(id, std::move(stale));
}

void Ledger::settle(Request& request) {
  if (std::exchange(request.settled, true)) return;
  if (!request.error) request.error = request.device->broken;
  request.plan.reset();
  if (!request.awaited) return;
  outcomes_.push_back({request.id,
                       request.error ? std::make_unique<Error>(*request.error) : nullptr,
                       request.device->shared_from_this()});
}

Outcome Ledger::takeOutcome() {
  Outcome outcome = std::move(outcomes_.front());
  outcomes_.pop_front();
  if (outcome.device) --outcome.device->stats.queueDepth;
  if (const auto found = stale_.find(outcome.id); found != stale_.end()) {
    found->second.lastAffected = std::min(found->second.lastAffected, nextId_ - 1);
  }
  return outcome;
}

void Ledger::forgetBefore(uint64_t id) {
  std::erase_if(stale_, [id](const auto& entry) { return entry.second.lastAffected < id; });
}

}  // namespace m3d
