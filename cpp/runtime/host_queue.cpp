#include "runtime/host_queue.h"

#include <algorithm>

namespace m3d {

HostJob::HostJob(HostQueue& queue, Spec spec, int priority, Task& waiter)
    : queue_(queue),
      memories_(std::move(spec.memories)),
      cost_(spec.cost),
      threads_(spec.threads),
      loop_(spec.pieces, std::move(spec.runPiece)),
      place_(priority, ++queue.arrivalCount_),
      waiter_(waiter) {
  queue.arrivals_.emplace(place_, this);
}

HostJob::~HostJob() {
  if (!done_) queue_.remove(*this);
}

bool HostQueue::isWarm() const {
  return hasRunnable() || Clock::now() - lastEnd_ < Micros(tuning::spinMicros());
}

bool HostQueue::advance(Driver driver) {
  bool moved = false;
  for (size_t index = posted_.size(); index-- > 0;) {
    HostJob& job = *posted_[index];
    if (!job.loop_.done()) continue;
    lastEnd_ = Clock::now();
    end(job);
    governor.jobEnded(job.cost_, lastEnd_);
    moved = true;
  }
  while (!arrivals_.empty()) {
    auto arrival = arrivals_.extract(arrivals_.begin());
    HostJob& job = *arrival.mapped();
    job.borrows_ = std::ranges::any_of(job.memories_, isBorrowed);
    if (job.borrows_) ++borrowedJobs_;
    (job.borrows_ ? borrowed_ : stable_).insert(std::move(arrival));
  }
  for (; posted_.size() <= tuning::chunksAtOnce(); moved = true) {
    const bool borrows = driver == Driver::kJavaScript && !borrowed_.empty() &&
                         (stable_.empty() || borrowed_.begin()->first < stable_.begin()->first);
    Line& line = borrows ? borrowed_ : stable_;
    if (line.empty() || !post(*line.begin()->second)) break;
  }
  if (posted_.empty() != governor.isStarved()) governor.setStarved(posted_.empty(), Clock::now());
  return moved;
}

// False if the job has to stay in its line.
bool HostQueue::post(HostJob& job) {
  if (job.borrows_) job.error_ = detachmentOf(job.memories_, Tenure::kBorrowed);
  if (job.error_) {
    end(job);
    return true;
  }
  if (!job.loop_.post(governor.grant(job.threads_) - 1)) return false;
  (job.borrows_ ? borrowed_ : stable_).erase(job.place_);
  posted_.push_back(&job);
  return true;
}

void HostQueue::end(HostJob& job) {
  remove(job);
  job.done_ = true;
  job.waiter_.wake();
}

void HostQueue::remove(HostJob& job) {
  job.loop_.pause();
  std::erase(posted_, &job);
  for (Line* line : {&arrivals_, &stable_, &borrowed_}) line->erase(job.place_);
  if (job.borrows_) --borrowedJobs_;
}

// Newest first, or the threads of one job would move on to the next.
void HostQueue::pauseBorrowed() {
  for (size_t index = posted_.size(); index-- > 0;) {
    HostJob& job = *posted_[index];
    if (!job.borrows_) continue;
    job.loop_.pause();
    posted_.erase(posted_.begin() + static_cast<ptrdiff_t>(index));
    borrowed_.emplace(job.place_, &job);
    if (job.loop_.done()) end(job);
  }
  if (hasBorrowed()) governor.interrupt();
}

// Only the oldest job, or the driver would be late to pass on its chunk.
JobSlot* HostQueue::slotToHelp() const {
  JobSlot* oldest = posted_.empty() ? nullptr : posted_.front()->loop_.slot();
  return oldest != nullptr && oldest->hasUnclaimed() ? oldest : nullptr;
}

}  // namespace m3d
