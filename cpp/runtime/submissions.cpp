#include "runtime/submissions.h"

#include <algorithm>
#include <cassert>

namespace m3d {

bool Submissions::issuing() const {
  return !inFlight_.empty() && inFlight_.back().transfer && !inFlight_.back().transfer->issued();
}

bool Submissions::polls() const {
  if (inFlight_.empty()) return false;
  const auto& oldest = inFlight_.front().transfer;
  if (!oldest || oldest->polls() || oldest->done()) return true;
  return oldest->isAllOnHost() && mayUnpack(1) && inFlight_[1].transfer->polls();
}

void Submissions::addOperation(Lane& lane, bool touchesHost) {
  assert(!issuing() && (open_.lane == nullptr || open_.lane == &lane));
  open_.lane = &lane;
  ++open_.operations;
  ++operations_;
  if (touchesHost && !std::exchange(open_.touchesHost, true)) ++touchingHost_;
}

void Submissions::submit() {
  if (open_.empty()) return;
  if (open_.operations == 0 && !inFlight_.empty()) {
    inFlight_.back().endedJobs += std::exchange(open_.endedJobs, 0);
    return;
  }
  if (open_.operations > 0) open_.fence = open_.lane->fence();
  inFlight_.push_back(std::exchange(open_, {}));
}

void Submissions::startTransfer(std::unique_ptr<Transfer> transfer,
                                std::shared_ptr<Request> request) {
  submit();
  const bool isDownload = transfer->command.isDownload();
  const bool touchesHost = isDownload || transfer->command.sharesHostMemory;
  inFlight_.push_back({.operations = 1,
                       .touchesHost = touchesHost,
                       .request = std::move(request),
                       .transfer = std::move(transfer)});
  ++operations_;
  if (touchesHost) ++touchingHost_;
  if (isDownload) ++downloads_;
}

// Only if all that is older consists of downloads to other addresses.
bool Submissions::mayUnpack(size_t index) const {
  const auto isDownload = [&](size_t at) {
    return inFlight_[at].transfer && inFlight_[at].transfer->command.isDownload();
  };
  if (index >= std::min<size_t>(inFlight_.size(), tuning::chunksAtOnce()) || !isDownload(index))
    return false;
  for (size_t older = 0; older < index; ++older) {
    if (!isDownload(older) ||
        inFlight_[older].transfer->written().meets(inFlight_[index].transfer->written()))
      return false;
  }
  return true;
}

bool Submissions::advance(size_t index, Driver driver, CompletionQueue& completions) {
  Submission& submission = inFlight_[index];
  Transfer& transfer = *submission.transfer;
  if (submission.request->failure) transfer.cancel();
  const bool moved = transfer.advance(driver, mayUnpack(index));
  if (transfer.error()) completions.fail(*submission.request, *transfer.error());
  return moved;
}

bool Submissions::advanceNewest(Driver driver, CompletionQueue& completions) {
  return advance(inFlight_.size() - 1, driver, completions);
}

std::optional<size_t> Submissions::retireOldest(Driver driver, CompletionQueue& completions,
                                                bool& moved) {
  if (inFlight_.empty()) return std::nullopt;
  Submission& oldest = inFlight_.front();
  if (oldest.transfer) {
    moved |= advance(0, driver, completions);
    if (!oldest.transfer->done()) {
      // The threads go on with the next downloads, instead of waiting for the end of each.
      for (size_t next = 1; inFlight_[next - 1].transfer->isAllOnHost() && mayUnpack(next);
           ++next) {
        moved |= advance(next, driver, completions);
      }
      return std::nullopt;
    }
    const Command& command = oldest.transfer->command;
    if (oldest.request->countsBytes && !oldest.request->failure) {
      oldest.request->device->bytesByRoute[size_t(command.route)] += command.bytes;
    }
  } else if (oldest.fence && !oldest.lane->hasPassed(oldest.fence)) {
    return std::nullopt;
  }
  const size_t endedJobs = oldest.endedJobs;
  popOldest();
  moved = true;
  return endedJobs;
}

void Submissions::popOldest() {
  const Submission& oldest = inFlight_.front();
  operations_ -= oldest.operations;
  if (oldest.touchesHost) --touchingHost_;
  if (oldest.transfer && oldest.transfer->command.isDownload()) --downloads_;
  inFlight_.pop_front();
}

void Submissions::drain() {
  std::vector<Lane*> lanes{open_.lane};
  for (const Submission& submission : inFlight_) {
    lanes.push_back(submission.lane);
    if (!submission.transfer) continue;
    submission.transfer->cancel();
    lanes.insert(lanes.end(), submission.transfer->lanes().begin(),
                 submission.transfer->lanes().end());
  }
  std::erase(lanes, nullptr);
  lanes.erase(std::unique(lanes.begin(), lanes.end()), lanes.end());
  for (Lane* lane : lanes) lane->drain();
}

void Submissions::clear() {
  inFlight_.push_back(std::exchange(open_, {}));
  while (!inFlight_.empty()) popOldest();
  assert(operations_ == 0 && touchingHost_ == 0 && downloads_ == 0);
}

}  // namespace m3d
