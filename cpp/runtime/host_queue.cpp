#include "runtime/host_queue.h"

#include <algorithm>

namespace m3d {

HostJob::HostJob(HostQueue& queue, Spec spec, int priority, Task& waiter)
    : queue_(queue),
      spec_(std::move(spec)),
      place_(priority, ++queue.arrivalCount_),
      waiter_(waiter) {
  queue.arrivals_.emplace(place_, this);
}

HostJob::~HostJob() {
  if (!done_) queue_.remove(*this);
}

std::optional<Error> borrowingError(const Vector<const Memory*>& memories) {
  try {
    for (const Memory* memory : memories) {
      if (isBorrowed(memory)) memory->checkIntact();
    }
  } catch (const Error& error) {
    return error;
  }
  return std::nullopt;
}

bool HostQueue::isWarm() const {
  return hasRunnable() || Clock::now() - lastEnd_ < Micros(tuning::spinMicros());
}

bool HostQueue::advance(Driver driver) {
  bool moved = false;
  for (size_t index = posted_.size(); index-- > 0;) {
    HostJob& job = *posted_[index];
    if (!job.spec_.loop->done()) continue;
    lastEnd_ = Clock::now();
    governor.jobEnded(job.spec_.cost, job.spec_.loop->busyTime(), lastEnd_);
    end(job);
    moved = true;
  }
  while (!arrivals_.empty()) {
    auto arrival = arrivals_.extract(arrivals_.begin());
    HostJob& job = *arrival.mapped();
    job.borrows_ = std::ranges::any_of(job.spec_.memories, isBorrowed);
    if (job.borrows_) ++borrowedJobs_;
    (job.borrows_ ? borrowed_ : stable_).insert(std::move(arrival));
  }
  for (; posted_.size() <= tuning::chunksAtOnce(); moved = true) {
    const bool borrows = driver == Driver::kJavaScript && !borrowed_.empty() &&
                         (stable_.empty() || borrowed_.begin()->first < stable_.begin()->first);
    Line& line = borrows ? borrowed_ : stable_;
    if (line.empty()) break;
    post(*line.extract(line.begin()).mapped());
  }
  return moved;
}

void HostQueue::post(HostJob& job) {
  if (job.borrows_) job.error_ = borrowingError(job.spec_.memories);
  if (job.error_) return end(job);
  posted_.push_back(&job);
  job.spec_.loop->post(governor.grant(job.spec_.threads) - 1);
}

void HostQueue::end(HostJob& job) {
  remove(job);
  job.done_ = true;
  job.waiter_.wake();
}

void HostQueue::remove(HostJob& job) {
  job.spec_.loop->pause();
  std::erase(posted_, &job);
  for (Line* line : {&arrivals_, &stable_, &borrowed_}) line->erase(job.place_);
  if (job.borrows_) --borrowedJobs_;
}

// Newest first, or the threads of one job would move on to the next.
void HostQueue::pauseBorrowed() {
  for (size_t index = posted_.size(); index-- > 0;) {
    HostJob& job = *posted_[index];
    if (!job.borrows_) continue;
    job.spec_.loop->pause();
    posted_.erase(posted_.begin() + static_cast<ptrdiff_t>(index));
    borrowed_.emplace(job.place_, &job);
    if (job.spec_.loop->done()) end(job);
  }
  if (hasBorrowed()) governor.interrupt();
}

std::shared_ptr<ParallelFor> HostQueue::loopToHelp() const {
  for (const HostJob* job : posted_) {
    if (job->spec_.loop->hasUnclaimed()) return job->spec_.loop;
  }
  return nullptr;
}

}  // namespace m3d
