#include "runtime/submissions.h"

#include "runtime/device.h"

namespace m3d {

Submissions::Submissions(Device& device, CompletionQueue& completions, std::unique_ptr<Queue> queue)
    : device_(device), completions_(completions), queue_(std::move(queue)) {}

std::unique_ptr<Staging::Slot> Submissions::takeSlot(uint64_t bytes, Side hostSide) {
  return device_.staging().take(bytes, hostSide, heldBytes_);
}

void Submissions::addOperation(bool touchesHost) {
  ++open_.operations;
  ++operations_;
  if (touchesHost && !std::exchange(open_.touchesHost, true)) ++touchingHost_;
}

void Submissions::unpackAfter(std::unique_ptr<HostWork> work, std::shared_ptr<Request> request,
                              bool continues) {
  open_.continues = continues;
  open_.unpack = std::move(work);
  open_.unpackFor = std::move(request);
  ++unpacks_;
}

void Submissions::seal() {
  if (open_.operations == 0 && open_.jobs.empty()) return;
  if (open_.operations > 0) {
    if (spareFences_.empty()) {
      spareFences_.push_back(device_.backend().createFence(Fence::Use::kOrder));
    }
    queue_->record(*spareFences_.back());
    open_.fence = std::move(spareFences_.back());
    spareFences_.pop_back();
  }
  sealed_.push_back(std::exchange(open_, {}));
}

bool Submissions::hasArrived(Submission& flight) {
  if (flight.fence && flight.fence->done()) spareFences_.push_back(std::move(flight.fence));
  return !flight.fence;
}

// Helpers that run out of one chunk go on with the next. True once the oldest is done or has
// failed.
bool Submissions::unpackOldest(Deadline deadline) {
  size_t ready = 1;
  const size_t most = std::min<size_t>(sealed_.size(), tuning::kChunksAtOnce);
  while (ready < most && sealed_[ready].continues && hasArrived(sealed_[ready])) ++ready;
  Submission& oldest = sealed_.front();
  try {
    for (size_t index = 0; index < ready && sealed_[index].unpack->start();) ++index;
    return oldest.unpack->run(deadline);
  } catch (const Error& error) {
    completions_.fail(*oldest.unpackFor, error);
    return true;
  }
}

bool Submissions::retire(Deadline deadline) {
  bool moved = false;
  for (bool unpacked = false; !sealed_.empty(); moved = true) {
    Submission& flight = sealed_.front();
    if (flight.unpack && unpacked) break;
    // The flight keeps its fence meanwhile, which wakes an event loop that has gone to sleep.
    if (flight.unpack && !flight.unpackFor->error && flight.fence && flight.unpack->waitsForPages())
      break;
    if (!hasArrived(flight)) break;
    if (flight.unpack && !flight.unpackFor->error) {
      unpacked = true;
      if (!unpackOldest(deadline)) return true;
    }
    land(flight);
    sealed_.pop_front();
  }
  return moved;
}

void Submissions::finish() {
  if (busy()) queue_->finish();
  landAll();
}

void Submissions::drain() {
  try {
    if (busy()) queue_->finish();
  } catch (const Error& error) {
    if (error.sticky) device_.broken = error;  // Then nothing is running any more.
  }
}

void Submissions::abandon(const Error& error) {
  if (error.sticky) device_.broken = error;
  drain();
  sealed_.push_back(std::exchange(open_, {}));
  for (const Submission& flight : sealed_) {
    if (flight.unpackFor) completions_.fail(*flight.unpackFor, error);
    for (const Job& job : flight.jobs) {
      if (job.request) completions_.fail(*job.request, error);
    }
  }
  landAll();
}

void Submissions::landAll() {
  for (; !sealed_.empty(); sealed_.pop_front()) land(sealed_.front());
  land(open_);
}

// Leaves the flight empty.
void Submissions::land(Submission& flight) {
  operations_ -= std::exchange(flight.operations, 0);
  if (std::exchange(flight.touchesHost, false)) --touchingHost_;
  if (flight.unpack) --unpacks_;
  flight.unpack.reset();  // Its helpers must leave before its memory can go.
  if (flight.fence) spareFences_.push_back(std::move(flight.fence));
  for (const Job& job : flight.jobs) {
    if (job.records) {
      job.records->retired = true;
      for (const auto& waiter : std::exchange(job.records->waiters, {}))
        completions_.settle(*waiter);
    }
    if (job.settles) completions_.settle(*job.request);
  }
  flight.unpackFor.reset();
  flight.continues = false;
  flight.slots.clear();
  flight.jobs.clear();
}

}  // namespace m3d
