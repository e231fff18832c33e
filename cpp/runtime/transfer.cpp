#include "runtime/transfer.h"

#include <algorithm>
#include <cassert>

#include "platform/pages.h"

namespace m3d {
namespace {

Vector<Copy> bindAll(const Command& command, const Work& work) {
  Vector<Copy> bound;
  if (work.scratch.empty()) return bound;
  for (const Copy& copy : command.copies) bound.push_back(work.bind(copy));
  return bound;
}

// Huge pages are quicker to fault in and to walk, and waste little where most bytes are written.
void adviseIfDense(const Copy& copy, Range range) {
  const auto& allocation = copy.memory[kDst]->allocation;
  if (!allocation || !allocation->onHeap) return;
  const auto [begin, end] = range;
  if (copy.layout.bytes() >= (end - begin) / 2) adviseHugePages(begin, end);
}

// The side that a chunk walks in address order: a file's, or else the host's.
Side orderOf(const Command& command, const std::array<Lane*, 2>& lanes) {
  if (command.usesFiles) return command.copies.front().is(kDst, Kind::kFile) ? kDst : kSrc;
  return lanes[kSrc] == nullptr && lanes[kDst] != nullptr ? kSrc : kDst;
}

}  // namespace

Transfer::Transfer(const Command& command, const Work& work, std::array<Lane*, 2> lanes,
                   Context context)
    : command(command),
      lanes_(lanes),
      context_(context),
      bound_(bindAll(command, work)),
      chunkBytes_(chunkBytes()),
      chunker_(bound_.empty() ? command.copies : bound_, orderOf(command, lanes), chunkBytes_),
      claim_(context.priority, context.stream) {
  if (lanes_[kDst] == nullptr) {
    for (const Copy& copy : bound_.empty() ? command.copies : bound_) {
      const Range range = copy.layout.range(kDst);
      written_ = {std::min(written_.begin, range.begin), std::max(written_.end, range.end)};
      adviseIfDense(copy, range);
    }
    const Memory& target = *command.copies.front().memory[kDst];
    // Faulting writes zeros, so no other command may write the result, as for a padded box.
    if (work.commands->commands().size() == 1 && Prefault::isWorthwhile(target)) {
      prefault_.emplace(target, context.threads, context.hostQueue, context.priority,
                        context.stream);
    }
  }
  if (command.usesFiles) {
    const uint64_t most = orderOf(command, lanes) == kDst ? tuning::fileWriteThreads() : UINT64_MAX;
    files_.emplace(std::clamp<uint64_t>(most, 1, context.threads));
  }
  context_.hostQueue.governor.transferStarted();
}

Transfer::~Transfer() {
  cancel();
  context_.hostQueue.governor.transferEnded();
}

uint64_t Transfer::chunkBytes() const {
  const uint64_t whole = command.bytes + command.copies.size() * Chunker::kLeastTileShare;
  uint64_t bytes = std::min(std::bit_ceil(whole), std::bit_floor(tuning::maxChunkBytes()));
  for (const Side side : kSides) {
    if (lanes_[side] == nullptr) continue;
    bytes =
        std::min(bytes, lanes_[side]->device.staging.bestChunkBytes(command.bytes, opposite(side)));
  }
  return bytes;
}

Store Transfer::store() const {
  const uint64_t bytes = command.bytes;
  if (lanes_[kDst] == nullptr) {
    if (bytes < tuning::streamingBytes()) return Store::kCached;
    return bytes < tuning::bufferedBytes() ? Store::kStreamed : Store::kBuffered;
  }
  if (bytes < tuning::streamingUploadBytes()) return Store::kCached;
  const bool outrunsLink =
      bytes >= tuning::demotedBytes() && context_.threads >= tuning::demotingThreads();
  return outrunsLink ? Store::kDemoted : Store::kStreamed;
}

bool Transfer::issued() const {
  if (cancelled_) return !waitsForFiles();
  return chunker_.done() && (command.isDownload() || sent_ == chunks_.size());
}

bool Transfer::polls() const {
  if (files_ && sent_ < onHost_) return true;
  return sent_ > 0 || (onHost_ < chunks_.size() && hostHasRoom() && !waitsForPages_);
}

bool Transfer::advance(Driver driver, bool mayUnpack) {
  assert(sent_ <= onHost_ && onHost_ <= chunks_.size());
  // The link comes first, and then the host threads.
  bool moved = sendCopied();
  moved |= retireSent();
  while (startChunk()) moved = true;
  if (mayUnpack || !command.isDownload()) {
    while (startHostStage(driver)) moved = true;
    // A chunk that was copied on the spot, or whose file work has just ended.
    if (sendCopied()) {
      retireSent();
      moved = true;
    }
  }
  return moved;
}

void Transfer::cancel() {
  cancelled_ = true;
  prefault_.reset();
  if (files_) files_->cancel();
  // Newest first, or the threads of one chunk would move on to the next.
  while (onHost_ > sent_) chunks_[--onHost_]->job.reset();
  sent_ = onHost_ = chunks_.size();
  claim_.withdraw();
}

bool Transfer::retireSent() {
  const auto hasPassed = [&](Side side) {
    return lanes_[side] == nullptr || lanes_[side]->hasPassed(chunks_.front()->fences[side]);
  };
  if (cancelled_ && waitsForFiles()) return false;
  bool moved = false;
  for (; sent_ > 0 && std::ranges::all_of(kSides, hasPassed); --sent_, --onHost_) {
    chunks_.erase(chunks_.begin());
    moved = true;
  }
  return moved;
}

bool Transfer::sendCopied() {
  bool moved = false;
  for (; sent_ < onHost_; moved = true) {
    StagedChunk& staged = *chunks_[sent_];
    if (staged.job && !staged.job->done()) break;
    if (staged.fileJob && !files_->hasEnded(*staged.fileJob)) break;
    if (auto error = staged.job ? staged.job->error() : files_ ? files_->error() : std::nullopt) {
      error_ = std::move(error);
      cancel();
      return true;
    }
    staged.slots[kSrc].reset();
    ++sent_;
    if (lanes_[kDst] != nullptr) issue(staged, kDst);
  }
  return moved;
}

bool Transfer::startChunk() {
  if (!hasMore()) return false;
  // Without a fetch to get ahead with, a chunk would only wait in its slot.
  if (lanes_[kSrc] == nullptr && chunks_.size() - sent_ >= tuning::chunksAtOnce() * depth())
    return false;
  const bool borrows = std::ranges::any_of(chunker_.nextCopy().memory, isBorrowed);
  using enum Staging::Delay;
  const Staging::Delay delay = files_ ? kDisk : borrows ? kEventLoop : kNone;
  const std::optional<uint64_t> limit = admitChunk(delay);
  if (!limit) return false;

  StagedChunk& staged = *chunks_.emplace_back(std::make_unique<StagedChunk>());
  staged.chunk = chunker_.next(*limit);
  const auto& [tiles, bytes] = staged.chunk;
  const uint64_t tableBytes = tiles.size() > 1 ? LaunchTable::mostBytesFor(tiles.size(), bytes) : 0;
  assert(bytes <= *limit && tableBytes <= *limit / 2);
  for (const Side side : kSides) {
    Lane* lane = lanes_[side];
    if (lane == nullptr) continue;
    staged.slots[side] =
        lane->device.staging.take(lane->heldBytes, bytes + tableBytes, opposite(side), delay);
  }
  if (lanes_[kSrc] != nullptr) issue(staged, kSrc);
  return true;
}

// The size up to which a chunk can have its slots now, with room for a launch table in each.
std::optional<uint64_t> Transfer::admitChunk(Staging::Delay delay) {
  if (lanes_[kDst] != nullptr && lanes_[kDst]->heldBytes >= tuning::uploadRingBytes() * depth())
    return std::nullopt;
  uint64_t limit = chunkBytes_;
  for (Lane* lane : lanes_) {
    if (lane != nullptr)
      limit = lane->device.staging.fittingChunkBytes(limit, lane->heldBytes, delay);
  }
  return claim_.isGranted(lanes_, limit + limit / 2, delay) ? std::optional(limit) : std::nullopt;
}

bool Transfer::startHostStage(Driver driver) {
  if (onHost_ == chunks_.size() || !hostHasRoom()) return false;
  StagedChunk& staged = *chunks_[onHost_];
  if (prefault_) {
    uint64_t end = 0;
    for (const Copy& tile : staged.chunk.tiles) end = std::max(end, tile.layout.range(kDst).end);
    waitsForPages_ = !prefault_->hasReached(end);
    if (waitsForPages_) return false;
  }
  if (lanes_[kSrc] != nullptr && !lanes_[kSrc]->hasPassed(staged.fences[kSrc])) return false;

  HostCopy& copy = staged.hostCopy.emplace(hostCopies(staged), store());
  ++onHost_;
  if (files_) {
    staged.fileJob = copy.postTo(*files_);
    return true;
  }
  if (copy.cost() <= tuning::inlineBytes() && command.bytes <= tuning::inlineBytes()) {
    const auto memories = copy.memories();
    if (driver == Driver::kJavaScript || std::ranges::none_of(memories, isBorrowed)) {
      error_ = detachmentOf(memories, Tenure::kBorrowed);
      error_ ? cancel() : copy.runHere();
      return true;
    }
  }
  if (isAllOnHost()) context_.hostQueue.transferEndsSoon = true;
  staged.job.emplace(context_.hostQueue, copy.asJob(threadsFor(staged)), context_.priority,
                     context_.stream);
  return true;
}

Vector<Copy> Transfer::hostCopies(const StagedChunk& staged) const {
  const auto& [from, to] = staged.slots;
  const auto area = [&](Side side) { return &lanes_[side]->device.staging.memory(); };
  if (from && to) {
    return {Copy{{{from->address, to->address}, staged.chunk.bytes}, {area(kSrc), area(kDst)}}};
  }
  if (from) return staged.chunk.via(kDst, *area(kSrc), from->address);
  if (to) return staged.chunk.via(kSrc, *area(kDst), to->address);
  return staged.chunk.tiles;
}

// One thread for each share of the whole transfer. The share is far larger if they must be woken.
uint64_t Transfer::threadsFor(const StagedChunk& staged) {
  if (!poolWasWarm_) poolWasWarm_ = context_.hostQueue.isWarm();
  const uint64_t cost = command.bytes * ceilDiv(staged.hostCopy->cost(), staged.chunk.bytes);
  const uint64_t share = *poolWasWarm_ ? tuning::warmThreadBytes() : tuning::coldThreadBytes();
  return std::clamp<uint64_t>(cost / share, 1, context_.threads);
}

// Only now is the slot known, so the device's half of a chunk is compiled here, like any other copy
// to or from pinned memory.
void Transfer::issue(StagedChunk& staged, Side side) {
  Lane& lane = *lanes_[side];
  const uint64_t slot = staged.slots[side]->address;
  const auto halves = staged.chunk.via(side, lane.device.staging.memory(), slot);
  const auto list = CommandList::ofIndependent(halves, {lane.device.backend.get(), true, {}});
  assert(staged.chunk.bytes + list.tableBytes() <= staged.slots[side]->bytes);
  for (const Command& part : list.commands()) {
    if (!part.table) {
      lane.issue(part.copies.front(), part.route);
      continue;
    }
    const uint64_t address = slot + staged.chunk.bytes + part.tableOffset;
    part.table->writeTo(address);
    lane.launch(*part.table, address);
  }
  staged.fences[side] = lane.fence();
}

}  // namespace m3d
