#include "runtime/staging.h"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <utility>

namespace m3d {
namespace {

constexpr uint64_t kSlotAlignment = 4 * kKiB;
constexpr uint64_t kLeastChunkBytes = 16 * kKiB;

}  // namespace

Staging::Slot::Slot(Staging& staging, uint64_t& held, Range place, Delay delay)
    : address(place.begin),
      bytes(place.end - place.begin),
      staging_(staging),
      held_(held),
      delay_(delay) {
  staging_.freeBytes_ -= bytes;
  held_ += bytes;
  staging_.takenBytes_[size_t(delay_)] += bytes;
  if (!staging_.isLineOpen(delay_)) staging_.wakeFirstInLine();
}

Staging::Slot::~Slot() {
  staging_.freeBytes_ += bytes;
  held_ -= bytes;
  staging_.takenBytes_[size_t(delay_)] -= bytes;
  auto& gaps = staging_.gaps_;
  const auto joinNext = [&](auto gap) {
    const auto next = std::next(gap);
    if (next == gaps.end() || gap->first + gap->second != next->first) return;
    gap->second += next->second;
    gaps.erase(next);
  };
  const auto gap = gaps.emplace(address, bytes).first;
  joinNext(gap);
  if (gap != gaps.begin()) joinNext(std::prev(gap));
  staging_.wakeFirstInLine();
}

Staging::Staging(std::shared_ptr<Allocation> pinned)
    : memory_(std::move(pinned)),
      gaps_{{memory_.address, memory_.size}},
      freeBytes_(memory_.size) {}

uint64_t Staging::bestChunkBytes(uint64_t bytes, Side hostSide) const {
  const auto best = static_cast<uint64_t>(std::sqrt(bytes * tuning::chunkCostBytes()));
  const uint64_t most = hostSide == kSrc ? tuning::uploadRingBytes() / (tuning::chunksAtOnce() + 1)
                                         : tuning::maxChunkBytes();
  return std::bit_floor(
      std::min({std::max(best, tuning::minChunkBytes()), most, memory_.size / 8}));
}

uint64_t Staging::shareLeft(Delay delay) const {
  if (delay == Delay::kNone) return UINT64_MAX;
  const uint64_t share = memory_.size / 4 * (delay == Delay::kDisk ? 3 : 2);
  return share - std::min(share, takenBytes_[size_t(delay)]);
}

// A disk may never answer, so its streams must also leave each other some of their share.
uint64_t Staging::freeBytesFor(Delay delay) const {
  return delay == Delay::kDisk ? std::min(freeBytes_, shareLeft(delay)) : freeBytes_;
}

uint64_t Staging::fittingChunkBytes(uint64_t best, uint64_t held, Delay delay) const {
  // Under contention it is better to wait than to move tiny chunks.
  const uint64_t least = std::max(memory_.size / 128, kLeastChunkBytes);
  if (best <= least) return best;
  const uint64_t room = std::min((freeBytesFor(delay) + held) / 8, largestGap() / 2);
  return std::bit_floor(std::clamp(room, least, best));
}

Staging::Answer Staging::ask(const Need& need, uint64_t held) const {
  const uint64_t bytes = roundUp(need.bytes, kSlotAlignment);
  bool isNext = isLineOpen(need.delay);
  bool isUrgent = false;
  for (const Delay delay : {Delay::kNone, Delay::kEventLoop, Delay::kDisk}) {
    const auto& line = lines_[size_t(delay)];
    if (line.empty()) continue;
    isNext &= !isLineOpen(delay) || need.place <= line.begin()->first;
    isUrgent |= need.place.first < line.rbegin()->first.first;
  }
  // An urgent stream may keep several chunks going while others wait for their first.
  const bool isEntitled = held == 0 || (isUrgent && held + bytes <= memory_.size / 4);
  const bool leavesEnough = held + 2 * bytes <= freeBytesFor(need.delay);
  if (isNext && (isEntitled || leavesEnough) && bytes <= largestGap()) return Answer::kGranted;
  return isEntitled ? Answer::kWaitInLine : Answer::kWaitForOwnSlots;
}

void Staging::joinLine(const Need& need, Task& waiter) {
  auto& own = lines_[size_t(need.delay)];
  for (auto& line : lines_) {
    if (&line != &own && line.erase(need.place) > 0) wakeFirstInLine();
  }
  own[need.place] = &waiter;
}

void Staging::leaveLine(const Place& place) {
  for (auto& line : lines_) line.erase(place);
  wakeFirstInLine();
}

void Staging::wakeFirstInLine() {
  for (const auto& line : lines_) {
    if (!line.empty()) line.begin()->second->wake();
  }
}

std::unique_ptr<Staging::Slot> Staging::take(uint64_t& held, uint64_t bytes, Side hostSide,
                                             Delay delay) {
  bytes = roundUp(bytes, kSlotAlignment);
  // The host writes fastest to slots that it has just used. The device is slow to write what a core
  // still has in its cache, so downloads go round the whole area.
  std::optional<uint64_t> address = hostSide == kDst ? carve(bytes, nextDownload_) : std::nullopt;
  if (!address) address = carve(bytes, 0);
  assert(address && *address + bytes <= memory_.address + memory_.size);
  if (hostSide == kDst) nextDownload_ = address.value() + bytes;
  return std::make_unique<Slot>(*this, held, Range{address.value(), address.value() + bytes},
                                delay);
}

uint64_t Staging::largestGap() const {
  uint64_t largest = 0;
  for (const auto& [address, bytes] : gaps_) largest = std::max(largest, bytes);
  return largest;
}

// Takes the first free bytes at or after an address.
std::optional<uint64_t> Staging::carve(uint64_t bytes, uint64_t from) {
  for (auto gap = gaps_.begin(); gap != gaps_.end(); ++gap) {
    const uint64_t address = std::max(gap->first, from);
    const uint64_t end = gap->first + gap->second;
    if (address + bytes > end) continue;
    if (address + bytes < end) gaps_.emplace(address + bytes, end - address - bytes);
    gap->second = address - gap->first;
    if (gap->second == 0) gaps_.erase(gap);
    return address;
  }
  return std::nullopt;
}

}  // namespace m3d
