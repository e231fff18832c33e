// A staged copy is a pipeline of chunks. Upwards, host threads pack chunks into pinned slots while
// the device drains earlier ones. Downwards, the device fills every slot the stream may hold, and
// Submissions unpacks each as its fence passes.
#include "runtime/step_runner.h"

#include <algorithm>

#include "runtime/device.h"

namespace m3d {

void issueCopy(Queue& queue, const Copy& copy, Route route) {
  if (route == Route::kDirect) return queue.copy(asPitched(copy).value());
  if (copy.layout.bytes() <= kMaxLaunchBytes) return queue.launch(Launch(copy));
  const Tiling parts(copy.layout, kMaxLaunchBytes);
  for (uint64_t index = 0; index < parts.count(); ++index) {
    Copy part{parts.tile(index), copy.memory, copy.pattern};
    part.layout.normalize(kDst);
    queue.launch(Launch(part));
  }
}

StepRunner::StepRunner(const Step& step, Device& device, Submissions& flights)
    : step_(step), device_(device), submissions_(flights), pace_(device.options.threads) {
  if (step.route == Route::kHost) {
    chunker_.emplace(step.copies, kDst, tuning::kMaxChunkBytes);
  } else if (step.route == Route::kStaged) {
    const uint64_t chunkBytes = device.staging().chunkBytesFor(step.bytes, step.hostSide);
    chunker_.emplace(step.copies, step.hostSide, chunkBytes);
    managed_ = std::ranges::any_of(step.copies, [&](const Copy& copy) {
      return copy.memory[opposite(step.hostSide)]->isHostVisible();
    });
  }
}

Progress StepRunner::run(const std::shared_ptr<Request>& request,
                         std::optional<Deadline> deadline) {
  if (!chunker_) return runOnDevice();
  if (!deadline) return Progress::kBlocked;
  const bool downloads = step_.route == Route::kStaged && step_.hostSide == kDst;
  if (!started_) {
    // Packing happens at once and unpacking late, so either could swap places with earlier work.
    if (downloads ? managed_ && submissions_.unpacking() : submissions_.touchHost()) {
      return Progress::kBlocked;
    }
    started_ = true;
  }

  return downloads ? download(request) : copyOrPack(*deadline);
}

std::unique_ptr<HostWork> StepRunner::writeHost(Vector<Copy> copies) {
  const Memory& target = *copies.front().memory[kDst];
  const Store store = step_.bytes < tuning::kStreamingBytes  ? Store::kCached
                      : step_.bytes < tuning::kBufferedBytes ? Store::kStreamed
                                                             : Store::kBuffered;
  auto work = std::make_unique<HostWork>(std::move(copies), device_.options.threads, store);
  if (!std::exchange(pastFirstChunk_, true) && target.fresh) work->prefault(target);
  return work;
}

Progress StepRunner::runOnDevice() {
  if (step_.touchesHost && submissions_.unpacking()) return Progress::kBlocked;
  const std::optional<uint64_t> tableAddress = step_.table ? place(*step_.table) : 0;
  if (!tableAddress) return Progress::kBlocked;
  issue(step_, *tableAddress, step_.touchesHost);
  return Progress::kDone;
}

// Returns where the kernel finds the table, unless there is no room for it now.
std::optional<uint64_t> StepRunner::place(LaunchTable& table) {
  if (table.onDevice) return table.onDevice->address;
  auto slot = submissions_.takeSlot(table.bytes(), kSrc);
  if (!slot) return std::nullopt;
  const uint64_t address = slot->address;
  submissions_.keep(std::move(slot));
  table.writeTo(address);
  if (++table.launches == tuning::kLaunchesToKeepTable &&
      table.bytes() >= tuning::kKeptTableBytes) {
    keepOnDevice(table, address);
  }
  return address;
}

void StepRunner::keepOnDevice(LaunchTable& table, uint64_t slotAddress) {
  auto allocation = device_.allocateIfRoom(table.bytes());
  if (!allocation) return;
  auto kept = device_.own(std::move(allocation));
  const Copy move{{{slotAddress, kept->address}, table.bytes()},
                  {&device_.staging().memory(), kept.get()}};
  submissions_.addOperation(false);
  issueCopy(submissions_.queue(), move, Route::kDirect);
  table.onDevice = std::move(kept);
}

Store StepRunner::slotStore() const {
  if (step_.bytes < tuning::kStreamingUploadBytes) return Store::kCached;
  const bool outrunsLink =
      step_.bytes >= tuning::kDemotedBytes && device_.options.threads >= tuning::kDemotingThreads;
  return outrunsLink ? Store::kDemoted : Store::kStreamed;
}

// The next chunk of a host copy, or of an upload unless it has to wait for a slot.
std::optional<StepRunner::Load> StepRunner::nextForHost() {
  if (step_.route == Route::kHost) return Load{.work = writeHost(chunker_->next().tiles)};
  if (submissions_.heldBytes() >= tuning::kUploadRingBytes) return std::nullopt;
  std::optional<Load> load = nextInSlot();
  if (!load) return std::nullopt;
  Vector<Copy> halves = load->chunk.via(kSrc, device_.staging().memory(), load->slot->address);
  load->work = std::make_unique<HostWork>(std::move(halves), pace_.threads(), slotStore());
  return load;
}

// Helpers that run out of the oldest chunk go on with the next, while this thread issues that one.
Progress StepRunner::copyOrPack(Deadline deadline) {
  for (size_t index = 0; index < tuning::kChunksAtOnce; ++index) {
    if (index == loads_.size()) {
      std::optional<Load> load = hasChunks() ? nextForHost() : std::nullopt;
      if (!load) break;
      loads_.push_back(std::move(*load));
    }
    if (!loads_[index].work->start()) break;
  }
  if (loads_.empty()) {
    pace_.waitedForLink();
    return Progress::kBlocked;
  }
  Load& oldest = loads_.front();
  if (!oldest.work->run(deadline)) return Progress::kLaboured;
  if (oldest.slot) {
    pace_.finishedChunk(oldest.chunk.bytes);
    issueChunk(oldest);
  }
  loads_.erase(loads_.begin());
  return hasChunks() || !loads_.empty() ? Progress::kLaboured : Progress::kDone;
}

Progress StepRunner::download(const std::shared_ptr<Request>& request) {
  std::optional<Load> load = nextInSlot();
  if (!load) return Progress::kBlocked;
  const bool continues = pastFirstChunk_;
  auto unpack = writeHost(load->chunk.via(kDst, device_.staging().memory(), load->slot->address));
  issueChunk(*load);
  submissions_.unpackAfter(std::move(unpack), request, continues);
  return hasChunks() ? Progress::kIssued : Progress::kDone;
}

std::optional<StepRunner::Load> StepRunner::nextInSlot() {
  if (!chunk_) chunk_ = chunker_->next();
  const uint64_t tiles = chunk_->tiles.size();
  const uint64_t tableBytes = tiles > 1 ? LaunchTable::mostBytesFor(tiles, chunk_->bytes) : 0;
  auto slot = submissions_.takeSlot(chunk_->bytes + tableBytes, step_.hostSide);
  if (!slot) return std::nullopt;
  return Load{*std::exchange(chunk_, std::nullopt), std::move(slot), nullptr};
}

// The device's half of a chunk is planned like any other copy to or from pinned memory.
void StepRunner::issueChunk(Load& load) {
  const uint64_t slot = load.slot->address;
  submissions_.keep(std::move(load.slot));
  uint64_t tableAddress = slot + load.chunk.bytes;
  const auto halves = load.chunk.via(opposite(step_.hostSide), device_.staging().memory(), slot);
  for (const Step& part : planIndependent(halves, {&device_.backend(), true, std::nullopt})) {
    if (part.table) part.table->writeTo(tableAddress);
    issue(part, tableAddress, step_.hostSide == kDst || managed_);
    if (part.table) tableAddress += part.table->bytes();
  }
}

void StepRunner::issue(const Step& step, uint64_t tableAddress, bool touchesHost) {
  submissions_.addOperation(touchesHost);
  if (step.table) return submissions_.queue().launch(*step.table, tableAddress);
  issueCopy(submissions_.queue(), step.copies.front(), step.route);
}

}  // namespace m3d
