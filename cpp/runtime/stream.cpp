#include "runtime/stream.h"

#include <algorithm>

#include "runtime/device.h"

namespace m3d {
namespace {

// An asynchronous call leaves the rest of a long plan to the event loop.
constexpr size_t kStepsPerCall = 16;

thread_local uint64_t streamCount = 0;

}  // namespace

Stream::Stream(Device& device, CompletionQueue& completions, std::unique_ptr<Queue> queue)
    : id(++streamCount),
      device_(device),
      completions_(completions),
      submissions_(device, completions, std::move(queue)) {}

std::shared_ptr<Stream> Stream::share() {
  if (auto owner = self.lock()) return owner;
  return {device_.shared_from_this(), this};
}

uint64_t Stream::oldestUnissuedId() const {
  if (!running_.empty() && running_.front().request) return running_.front().request->id;
  for (const Job& job : waiting_) {
    if (job.request) return job.request->id;
  }
  return UINT64_MAX;
}

void Stream::addAwaitedFences(std::vector<std::shared_ptr<Fence>>& fences) const {
  if (auto fence = submissions_.oldestFence()) fences.push_back(std::move(fence));
  if (!running_.empty() || waiting_.empty()) return;
  if (const auto& event = waiting_.front().awaits; event && event->imported) {
    fences.push_back(event->fence);
  }
}

// When the queue itself fails, nothing is known about the work in it.
template <class Body>
bool Stream::guarded(Body body) {
  try {
    return body();
  } catch (const Error& error) {
    failRunning(error);
    submissions_.abandon(error);
    return true;
  }
}

void Stream::kick() {
  if (waiting_.empty() || !running_.empty()) return;
  const bool gathers = submissions_.busy() && isMergeable(waiting_.front());
  if (gathers ? waiting_.size() % tuning::kMergedCopies != 0 : waiting_.size() != 1) return;
  guarded([&] {
    // A long burst of calls then keeps reusing memory that is still in the cache.
    if (gathers && !submissions_.unpacking()) submissions_.retire(Deadline{});
    issue(std::nullopt);
    submissions_.seal();
    return true;
  });
}

bool Stream::advance(Deadline deadline, bool block) {
  return guarded([&] {
    bool moved = submissions_.retire(deadline);
    moved |= issue(deadline);
    if (block && allIssued() && !submissions_.empty()) {
      submissions_.finish();
      return true;
    }
    submissions_.seal();
    return moved;
  });
}

void Stream::runAlone(const Copy& copy, Route route) {
  try {
    submissions_.addOperation(false);
    issueCopy(queue(), copy, route);
    count(route, copy.layout.bytes());
    submissions_.finish();
  } catch (const Error& error) {
    submissions_.abandon(error);
    throw;
  }
}

void Stream::shutDown() {
  const Error error{kDisposed, "", "the thread is ending"};
  endRunning();
  for (; !waiting_.empty(); waiting_.pop_front()) submissions_.end(std::move(waiting_.front()));
  submissions_.abandon(error);
}

bool Stream::issue(std::optional<Deadline> deadline) {
  bool moved = false;
  while (!submissions_.full()) {
    if (running_.empty()) {
      if (!startNext(deadline.has_value())) break;
      moved = true;
    }
    const Progress progress = runSteps(deadline);
    if (progress == Progress::kBlocked) break;
    moved = true;
    if (progress == Progress::kLaboured || (running_.empty() && waiting_.empty())) break;
    if (deadline ? Clock::now() >= *deadline : stepIndex_ > kStepsPerCall) break;
  }
  return moved;
}

bool Stream::isMergeable(const Job& job) const {
  if (job.steps == nullptr || job.request->error || job.request->cancellable) return false;
  if (job.steps->size() != 1 || completions_.hasFailedRanges() || device_.broken) return false;
  const Step& step = job.steps->front();
  return !usesHostThreads(step.route) && !step.table && step.bytes <= tuning::kMergedBytes;
}

// Whether the job's place in the order has come. Issues its event, if it has one.
bool Stream::passes(const Job& job) {
  if (job.records && submissions_.unpacking()) return false;
  if (!job.awaits || job.awaits->done()) return true;
  // Our own streams wait on the host, where they tie up nothing on the device.
  const Event& event = *job.awaits;
  if (!exposed_ || !event.recorded || event.backend.get() != &device_.backend()) return false;
  submissions_.addOperation(true);
  queue().wait(*event.fence);
  return true;
}

bool Stream::startNext(bool mayStartCancellable) {
  if (waiting_.empty()) return false;
  const Job& next = waiting_.front();
  // Work cannot be taken back from the queue, so a copy stays out of it while it would only wait.
  if (next.steps != nullptr && next.request->cancellable && !next.request->error && !exposed_) {
    if (!mayStartCancellable || (submissions_.busy() && !next.request->plan->writesOnlyResults())) {
      return false;
    }
  }
  // A broken device waits for nothing, except for another device to let go of a copy's memory.
  const bool mustWait = !device_.broken || (next.awaits && next.awaits->joinsLegs);
  if (mustWait && !passes(next)) return false;

  const bool merges = waiting_.size() > 1 && isMergeable(next) && !submissions_.unpacking();
  do {
    running_.push_back(std::move(waiting_.front()));
    waiting_.pop_front();
    if (running_.back().request) completions_.admit(*running_.back().request);
  } while (merges && running_.size() < tuning::kMergedCopies && !waiting_.empty() &&
           isMergeable(waiting_.front()));

  const Job& job = running_.front();
  steps_ = job.steps;
  stepIndex_ = 0;
  if (running_.size() > 1) {
    Vector<Copy> copies;
    copies.reserve(running_.size());
    for (const Job& small : running_) copies.push_back(small.steps->front().copies.front());
    merged_ = planSteps(copies, {&device_.backend(), true, Route::kKernel});
    steps_ = &merged_;
  }
  // The other library's work has no flight of its own, so a marker or a host copy needs a fence.
  const auto isOnHost = [](const Step& step) { return step.route == Route::kHost; };
  if (exposed_ && steps_ == nullptr) submissions_.addOperation(false);
  if (exposed_ && steps_ != nullptr && !job.request->error &&
      std::ranges::any_of(*steps_, isOnHost)) {
    submissions_.addOperation(true);
  }
  if (job.records && job.records->fence) {
    submissions_.addOperation(false);
    queue().record(*job.records->fence);
    job.records->recorded = true;
  }
  return true;
}

Progress Stream::runSteps(std::optional<Deadline> deadline) {
  const std::shared_ptr<Request>& request = running_.front().request;
  // A download ahead of this job can still fail after the job has started.
  if (steps_ != nullptr && running_.size() == 1) completions_.admit(*request);
  if (steps_ == nullptr || request->error || stepIndex_ == steps_->size()) {
    endRunning();
    return Progress::kDone;
  }
  const Step& step = (*steps_)[stepIndex_];
  Progress progress = Progress::kDone;
  try {
    if (device_.broken) throw Error(*device_.broken);
    if (!runner_) runner_.emplace(step, device_, submissions_);
    progress = runner_->run(request, deadline);
  } catch (const Error& error) {
    if (error.sticky) throw;
    failRunning(error);
    return Progress::kDone;
  }
  // The last chunk of an upload can share the stream's next fence, or a wait for the queue.
  if (step.route == Route::kStaged && (progress != Progress::kDone || step.hostSide == kDst))
    submissions_.seal();
  if (progress != Progress::kDone) return progress;

  count(step.route, step.bytes);
  const bool laboured = usesHostThreads(step.route);
  runner_.reset();
  if (++stepIndex_ == steps_->size()) endRunning();
  return laboured ? Progress::kLaboured : Progress::kDone;
}

void Stream::count(Route route, uint64_t bytes) {
  if (this != &device_.privateStream())
    device_.stats.bytesByRoute[static_cast<int>(route)] += bytes;
}

void Stream::failRunning(const Error& error) {
  for (const Job& job : running_) {
    if (job.request) completions_.fail(*job.request, error);
    if (job.records) job.records->error = error;
  }
  endRunning();
}

void Stream::endRunning() {
  runner_.reset();
  for (Job& job : running_) submissions_.end(std::move(job));
  running_.clear();
  merged_.clear();
}

}  // namespace m3d
