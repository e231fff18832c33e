// A staged copy is a pipeline of chunks. Upwards, host threads pack a chunk into a pinned slot
// while the device drains earlier ones. Downwards, the device fills every slot the stream may hold,
// and Flights unpacks each as its fence passes.
#include "core/step_runner.h"

#include <algorithm>

#include "core/device.h"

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

StepRunner::StepRunner(const Step& step, Device& device, Flights& flights)
    : step_(step), device_(device), flights_(flights) {
  if (step.route == Route::kHost) {
    chunker_.emplace(step.copies, kDst, tuning::kMaxChunkBytes);
  } else if (step.route == Route::kStaged) {
    const auto crossesPoorly = [&](const Copy& copy) {
      return burstBytes(copy.layout, step.hostSide) < kernel::kPackedLineBytes;
    };
    if (step.bytes >= tuning::kMirroredBytes && std::ranges::any_of(step.copies, crossesPoorly)) {
      mirror_ = device.mirror();
    }
    const uint64_t cost = mirror_ ? tuning::kMirroredChunkCostBytes : tuning::kChunkCostBytes;
    chunker_.emplace(step.copies, step.hostSide, device.staging().chunkBytesFor(step.bytes, cost));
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
    if (downloads ? managed_ && flights_.unpacking() : flights_.touchHost()) {
      return Progress::kBlocked;
    }
    started_ = true;
  }

  if (downloads) return download(request);
  return step_.route == Route::kHost ? runOnHost(*deadline) : upload(*deadline);
}

HostWork StepRunner::writeHost(Vector<Copy> copies) {
  const Memory& target = *copies.front().memory[kDst];
  const Store store = step_.bytes < tuning::kStreamingBytes ? Store::kCached
                      : step_.bytes < tuning::kRelayedBytes ? Store::kStreamed
                                                            : Store::kRelayed;
  HostWork work(std::move(copies), device_.options.threads, store);
  if (!std::exchange(prefaulted_, true) && target.fresh) work.prefault(target);
  return work;
}

Progress StepRunner::runOnDevice() {
  if (step_.touchesHost && flights_.unpacking()) return Progress::kBlocked;
  const std::optional<uint64_t> tableAddress = step_.table ? place(*step_.table) : 0;
  if (!tableAddress) return Progress::kBlocked;
  issue(step_, *tableAddress, step_.touchesHost);
  return Progress::kDone;
}

// Returns where the kernel finds the table, unless there is no room for it now.
std::optional<uint64_t> StepRunner::place(LaunchTable& table) {
  if (table.onDevice) return table.onDevice->address;
  auto slot = flights_.takeSlot(table.bytes());
  if (!slot) return std::nullopt;
  const uint64_t address = slot->address;
  flights_.keep(std::move(slot));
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
  issueRun({&device_.staging().memory(), kept.get()}, {slotAddress, kept->address}, table.bytes());
  table.onDevice = std::move(kept);
}

Progress StepRunner::runOnHost(Deadline deadline) {
  if (!work_) work_ = writeHost(chunker_->next().tiles);
  if (!work_->run(deadline)) return Progress::kLaboured;
  return afterChunk(Progress::kLaboured);
}

Store StepRunner::slotStore(const Layout& packing) const {
  if (step_.bytes < tuning::kStreamingUploadBytes) return Store::kCached;
  if (flights_.aheadOfQueue()) return Store::kDemoted;
  const bool dense = packing.run >= tuning::kMinPieceBytes;
  return dense && step_.bytes >= tuning::kCachedUploadBytes ? Store::kCached : Store::kStreamed;
}

Progress StepRunner::upload(Deadline deadline) {
  if (!work_) {
    if (!takeSlotForNextChunk()) {
      flights_.waitedForLink();
      return Progress::kBlocked;
    }
    Vector<Copy> halves = chunk_->via(kSrc, device_.staging().memory(), slot_->address);
    const Store store = slotStore(halves.front().layout);
    work_.emplace(std::move(halves), device_.options.threads, store);
  }
  if (!flights_.stage(*work_, deadline)) return Progress::kLaboured;
  issueChunk();
  return afterChunk(Progress::kLaboured);
}

Progress StepRunner::download(const std::shared_ptr<Request>& request) {
  if (!takeSlotForNextChunk()) return Progress::kBlocked;
  HostWork unpack = writeHost(chunk_->via(kDst, device_.staging().memory(), slot_->address));
  issueChunk();
  flights_.unpackAfter(std::move(unpack), request);
  return afterChunk(Progress::kIssued);
}

bool StepRunner::takeSlotForNextChunk() {
  if (!chunk_) chunk_ = chunker_->next();
  const uint64_t tiles = chunk_->tiles.size();
  slot_ = flights_.takeSlot(chunk_->bytes +
                            (tiles > 1 ? LaunchTable::mostBytesFor(tiles, chunk_->bytes) : 0));
  return slot_ != nullptr;
}

// The device's half of a chunk is planned like any other copy to or from pinned memory. With a
// mirror, the chunk crosses the link as one run, and that half stays on the device.
void StepRunner::issueChunk() {
  Memory& pinned = device_.staging().memory();
  Memory& near = mirror_ ? *mirror_ : pinned;
  const uint64_t slot = slot_->address;
  const uint64_t address = near.address + (slot - pinned.address);
  const bool uploads = step_.hostSide == kSrc;
  flights_.keep(std::move(slot_));
  if (mirror_) flights_.keep(mirror_);

  if (mirror_ && uploads) issueRun({&pinned, &near}, {slot, address}, chunk_->bytes);
  uint64_t tableAddress = slot + chunk_->bytes;
  const auto halves = chunk_->via(opposite(step_.hostSide), near, address);
  for (const Step& part : planIndependent(halves, {&device_.backend(), true, std::nullopt})) {
    if (part.table) part.table->writeTo(tableAddress);
    issue(part, tableAddress, !uploads || managed_);
    if (part.table) tableAddress += part.table->bytes();
  }
  if (mirror_ && !uploads) issueRun({&near, &pinned}, {address, slot}, chunk_->bytes);
}

void StepRunner::issueRun(std::array<Memory*, 2> memory, std::array<uint64_t, 2> address,
                          uint64_t bytes) {
  flights_.addOperation(false);
  issueCopy(flights_.queue(), {{address, bytes}, memory}, Route::kDirect);
}

void StepRunner::issue(const Step& step, uint64_t tableAddress, bool touchesHost) {
  flights_.addOperation(touchesHost);
  if (step.table) return flights_.queue().launch(*step.table, tableAddress);
  issueCopy(flights_.queue(), step.copies.front(), step.route);
}

Progress StepRunner::afterChunk(Progress unfinished) {
  work_.reset();
  chunk_.reset();
  return chunker_->done() ? Progress::kDone : unfinished;
}

}  // namespace m3d
