#include "runtime/stream.h"

#include <algorithm>
#include <cassert>

namespace m3d {
namespace {

// Bounds how long a stream holds the engine's lock, and how long an asynchronous call takes.
constexpr int kStepsPerAdvance = 16;

std::atomic<uint64_t> streamCount = 0;

// Null for a job that has none, or whose request has failed and so may have let go of them.
const CommandList* commandsOf(const Job& job) {
  return job.request && !job.request->failure ? job.request->work.commands.get() : nullptr;
}

bool isTinyOnHost(const Job& job) {
  const CommandList* list = commandsOf(job);
  if (list == nullptr || list->commands().size() != 1) return false;
  const Command& command = list->commands().front();
  return command.route == Route::kHost && command.copies.size() == 1 && isTiny(command.copies[0]);
}

// The device's half of a staged chunk may be a launch too.
bool awaitsKernels(const Command& command) {
  return command.route != Route::kDirect &&
         std::ranges::any_of(command.movers, [](const Backend* mover) {
           return mover != nullptr && mover->isCompiling();
         });
}

bool writesOnlyResults(const Batch& batch) {
  return batch.copies.size() == 1 && batch.copies.front().memory[kDst]->fresh;
}

}  // namespace

Stream::Stream(DeviceState& device, Scheduler& scheduler, std::unique_ptr<Queue> queue,
               int priority)
    : Task(scheduler.runQueue),
      lane(device, std::move(queue)),
      priority(priority),
      id(++streamCount),
      scheduler_(scheduler),
      tableClaim_(priority, *this) {}

std::shared_ptr<Stream> Stream::share() {
  if (auto owner = self.lock()) return owner;
  return {device().shared_from_this(), this};
}

void Stream::push(Job job) {
  job.epoch = device().epochs.addJob();
  if (idle()) scheduler_.runQueue.activate(share());
  jobs_.push_back(std::move(job));
  wake();
  countIfUnissued();
}

void Stream::countIfUnissued() {
  const bool unissued = !allIssued();
  if (unissued == std::exchange(countedUnissued_, unissued)) return;
  unissued ? ++scheduler_.unissuedStreams : --scheduler_.unissuedStreams;
}

// When a queue itself fails, nothing is known about the work in it.
template <class Body>
bool Stream::guarded(Body body) {
  bool moved = true;
  try {
    moved = body();
    submissions_.submit();
  } catch (const Error& error) {
    abandon(error);
    moved = true;
  } catch (const std::exception& error) {
    abandon(outOfHostResources(error));
  }
  countIfUnissued();
  return moved;
}

bool Stream::kick(bool mayTransfer) {
  if (waiting() == 0 || running_ > 0) return false;
  // Such a copy ends within its call, so in a burst the next one retires it and does likewise.
  if (mayTransfer && issued_ > 0 && waiting() == 1 && isTinyOnHost(jobs_[issued_])) {
    guarded([&] { return retire(Driver::kJavaScript); });
  }
  const CommandList* list = commandsOf(jobs_[issued_]);
  if (list != nullptr && list->hostBytes() > 0 && (!mayTransfer || issued_ > 0)) return false;
  const bool gathers = submissions_.busy() && isMergeable(jobs_[issued_]);
  if (gathers ? waiting() % tuning::mergedCopies() != 0 : waiting() != 1) return false;
  return guarded([&] {
    // In a burst of calls, no other thread retires them.
    if (gathers) retire(Driver::kJavaScript);
    return issue(Driver::kJavaScript);
  });
}

bool Stream::advance(Driver driver) {
  // The caller is inside the engine until then. Its handle may name another stream on each thread.
  if (exposed && driver == Driver::kEngine && !allIssued()) {
    wake();
    return false;
  }
  return guarded([&] {
    const bool retired = retire(driver);
    return issue(driver) || retired;
  });
}

bool Stream::polls() const {
  if (submissions_.polls() || ended_ > 0 || awaitsKernels_) return true;
  return waiting() > 0 && jobs_[issued_ + running_].awaits &&
         jobs_[issued_ + running_].awaits->imported;
}

bool Stream::retire(Driver driver) {
  bool moved = false;
  for (int step = 0; step < kStepsPerAdvance; ++step) {
    const auto endedJobs = submissions_.retireOldest(driver, scheduler_.completions, moved);
    if (!endedJobs) break;
    ended_ += *endedJobs;
  }
  return retireJobs() || moved;
}

bool Stream::retireJobs() {
  assert(ended_ <= issued_);
  const size_t before = ended_;
  for (; ended_ > 0; --ended_) {
    // The driver has waited for this event, but the failures ahead of it may not be known yet.
    const auto& event = jobs_.front().awaits;
    if (event && event->recorded && !event->retired && !event->imported) break;
    retireOldestJob();
  }
  return ended_ < before;
}

void Stream::retireOldestJob() {
  const Job& job = jobs_.front();
  if (job.request) scheduler_.completions.retire(job.request);
  if (job.records) scheduler_.retire(*job.records);
  device().epochs.retireJob(job.epoch, scheduler_.completions);
  jobs_.pop_front();
  --issued_;
  ++retiredJobs_;
}

void Stream::abandon(const Error& error, bool all) {
  drain();
  failRunning(error);
  for (; all && issued_ < jobs_.size(); ++issued_) {
    if (jobs_[issued_].request) scheduler_.completions.start(*jobs_[issued_].request);
  }
  for (size_t index = 0; index < issued_; ++index) {
    if (jobs_[index].request) scheduler_.completions.fail(*jobs_[index].request, error);
  }
  submissions_.clear();
  for (ended_ = 0; issued_ > 0;) retireOldestJob();
  // A broken device's streams wait for nothing.
  if (device().broken() != nullptr && !std::exchange(device().brokenStreamsWoken, true)) {
    scheduler_.runQueue.wakeAll();
  }
}

bool Stream::issue(Driver driver) {
  bool moved = false;
  if (submissions_.issuing()) {
    moved = submissions_.advanceNewest(driver, scheduler_.completions);
  }
  for (int step = 0; step < kStepsPerAdvance && !submissions_.issuing(); ++step, moved = true) {
    if (running_ == 0) {
      if (submissions_.full() || !startNext()) break;
      moved = true;
    }
    if (!issueNext(driver)) break;
  }
  return moved;
}

bool Stream::startNext() {
  if (waiting() == 0 || !mayStart(jobs_[issued_])) return false;
  const Job& job = jobs_[issued_];
  const bool merges = waiting() > 1 && isMergeable(job) && !submissions_.unpacking();
  do {
    if (const auto& request = jobs_[issued_ + running_++].request)
      scheduler_.completions.start(*request);
  } while (merges && running_ < tuning::mergedCopies() && waiting() > 0 &&
           isMergeable(jobs_[issued_ + running_]));
  if (running_ > 1) merge();

  if (exposed) {
    // The other library's work has no fence of ours, so what must follow it on the host needs one.
    const CommandList* list = commandsOf(job);
    const auto isOnHost = [](const Command& command) { return command.route == Route::kHost; };
    if (list == nullptr) {
      submissions_.addOperation(lane, false);
    } else if (list->usesOtherBackends() || std::ranges::any_of(list->commands(), isOnHost)) {
      submissions_.addOperation(lane, true);
    }
  }
  if (job.records && job.records->fence) {
    submissions_.addOperation(lane, false);
    lane.record(*job.records->fence);
    job.records->recorded = true;
    job.records->waitingStreams.wakeAll();
  }
  return true;
}

bool Stream::mayStart(const Job& job) {
  // Work cannot be taken back from a queue, so a copy stays out of it while it would only wait.
  if (commandsOf(job) != nullptr && job.request->cancellable && !exposed) {
    if (job.request->id >= scheduler_.firstIdOfTurn) {
      scheduler_.waitingForTurn.add(*this);
      return false;
    }
    if (submissions_.busy() && !writesOnlyResults(*job.request->work.batch)) return false;
  }
  if (job.records && job.records->fence && submissions_.unpacking()) return false;
  return !job.awaits || isPast(job);
}

// Whether the stream may go past a job that waits for an event.
bool Stream::isPast(const Job& job) {
  Event& event = *job.awaits;
  // A broken device still waits for another that has yet to let go of a copy's memory.
  if (event.retired || (device().broken() != nullptr && !event.ordersMemory)) return true;
  if (exposed && event.recorded && event.backend == device().backend) {
    submissions_.addOperation(lane, true);
    try {
      lane.wait(*event.fence);
      return true;
    } catch (const Error& error) {
      if (error.sticky) throw;  // Otherwise the host waits in the driver's place.
    }
  }
  if (!event.imported) {
    event.waitingStreams.add(*this);
    return false;
  }
  try {
    return event.fence->done();
  } catch (const Error& error) {
    device().noteError(error);
    if (job.request) scheduler_.completions.fail(*job.request, error);
    return true;
  }
}

bool Stream::isMergeable(const Job& job) const {
  const CommandList* list = commandsOf(job);
  if (list == nullptr || list->commands().size() != 1 || list->usesOtherBackends()) return false;
  const Command& command = list->commands().front();
  return !usesHostThreads(command.route) && !command.table && !device().backend->isCompiling() &&
         command.bytes <= tuning::mergedBytes() && !job.request->cancellable &&
         device().broken() == nullptr && retiredJobs_ >= lastSuspect_ &&
         !scheduler_.completions.mayInheritFailure(*job.request);
}

void Stream::merge() {
  Vector<Copy> copies;
  copies.reserve(running_);
  for (size_t index = issued_; index < issued_ + running_; ++index) {
    copies.push_back(commandsOf(jobs_[index])->commands().front().copies.front());
  }
  merged_.emplace(copies, Router{device().backend.get(), true, Route::kKernel});
}

// Issues the running job's next command, or ends the job. False if that has to wait.
bool Stream::issueNext(Driver driver) {
  const Job& job = jobs_[issued_];
  const CommandList* list = merged_ ? &*merged_ : commandsOf(job);
  // Two queues keep no order between them, so each command of such a job runs by itself.
  if (job.request && !job.request->otherLanes.empty() && submissions_.busy()) return false;
  if (list == nullptr || nextCommand_ == list->commands().size()) {
    endRunning();
    return true;
  }

  Request& request = *job.request;
  // Merged jobs started while nothing had failed, so they count as in flight from then on.
  if (!merged_) {
    if (awaitsOutcomes()) {
      tableClaim_.withdraw();
      return false;
    }
    scheduler_.completions.admit(request);
    if (request.failure) return true;
  }

  const Command& command = list->commands()[nextCommand_];
  awaitsKernels_ = awaitsKernels(command);
  if (awaitsKernels_ || submissions_.full() || mustWaitForHost(command)) return false;
  if (!usesHostThreads(command.route)) return issueOnDevice(command, request);

  const std::array lanes{laneOf(command.movers[kSrc], request),
                         laneOf(command.movers[kDst], request)};
  const Transfer::Context context{scheduler_.hostQueue, *this, priority, device().options.threads};
  submissions_.startTransfer(std::make_unique<Transfer>(command, request.work, lanes, context),
                             job.request);
  ++nextCommand_;
  submissions_.advanceNewest(driver, scheduler_.completions);
  return true;
}

// Host threads read an upload's source at once, ahead of the queue, and write a download's
// destination late, behind it.
bool Stream::mustWaitForHost(const Command& command) const {
  if (usesHostThreads(command.route) && !command.isDownload()) return submissions_.touchHost();
  return command.sharesHostMemory && submissions_.unpacking();
}

bool Stream::issueOnDevice(const Command& command, Request& request) {
  Lane& on = *laneOf(command.movers[kDst], request);
  uint64_t table = request.work.tables ? request.work.tables->address + command.tableOffset : 0;
  if (command.table && table == 0) {
    if (!tableClaim_.isGranted({&on}, command.table->bytes())) return false;
    auto slot = on.device.staging.take(on.heldBytes, command.table->bytes(), kSrc);
    table = slot->address;
    submissions_.keep(std::move(slot));
    command.table->writeTo(table);
  }
  submissions_.addOperation(on, command.sharesHostMemory);
  try {
    if (command.table && !request.work.tables) table = on.placeTable(*command.table, table);
    command.table ? on.launch(*command.table, table)
                  : on.issue(request.work.bind(command.copies.front()), command.route);
  } catch (const Error& error) {
    // The queue has refused this one command, and what it has already is sound.
    if (error.sticky || !request.otherLanes.empty()) throw;
    failRunning(error);
    return true;
  }
  if (request.countsBytes) device().bytesByRoute[size_t(command.route)] += command.bytes;
  ++nextCommand_;
  return true;
}

Lane* Stream::laneOf(const Backend* backend, const Request& request) {
  if (backend == nullptr) return nullptr;
  if (backend == device().backend.get()) return &lane;
  const auto found = std::ranges::find(
      request.otherLanes, backend, [](const Lane* other) { return other->device.backend.get(); });
  assert(found != request.otherLanes.end());
  return *found;
}

void Stream::failRunning(const Error& error) {
  for (size_t index = issued_; index < issued_ + running_; ++index) {
    const Job& job = jobs_[index];
    if (job.request) scheduler_.completions.fail(*job.request, error);
    if (job.records) job.records->error = error;
  }
  endRunning();
}

void Stream::endRunning() {
  tableClaim_.withdraw();
  submissions_.endJobs(running_);
  issued_ += std::exchange(running_, 0);
  merged_.reset();
  nextCommand_ = 0;
  awaitsKernels_ = false;
}

}  // namespace m3d
