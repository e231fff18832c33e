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

Staging::Slot::Slot(Staging& staging, Client& client, uint64_t address, uint64_t bytes)
    : address(address), bytes(bytes), staging_(staging), client_(client) {
  staging_.freeBytes_ -= bytes;
  client_.heldBytes += bytes;
}

Staging::Slot::~Slot() {
  staging_.freeBytes_ += bytes;
  client_.heldBytes -= bytes;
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

uint64_t Staging::fittingChunkBytes(uint64_t best, const Client& client) const {
  // Under contention it is better to wait than to move tiny chunks.
  const uint64_t least = std::max(memory_.size / 128, kLeastChunkBytes);
  if (best <= least) return best;
  const uint64_t room = std::min((freeBytes_ + client.heldBytes) / 8, largestGap() / 2);
  return std::bit_floor(std::clamp(room, least, best));
}

bool Staging::admits(Client& client, uint64_t bytes, Task& waiter) {
  bytes = roundUp(bytes, kSlotAlignment);
  const bool isNext = line_.empty() || line_.begin()->first == client.place ||
                      client.priority < line_.begin()->first.first;
  // An urgent stream may keep several chunks going while others wait for their first.
  const bool isUrgent = !line_.empty() && client.priority < line_.rbegin()->first.first;
  const bool isEntitled =
      client.heldBytes == 0 || (isUrgent && client.heldBytes + bytes <= memory_.size / 4);
  const bool leavesEnough = client.heldBytes + 2 * bytes <= freeBytes_;
  const bool admitted = isNext && (isEntitled || leavesEnough) && bytes <= largestGap();
  if (admitted || !isEntitled) {
    leaveLine(client);
  } else {
    if (!client.place) client.place.emplace(client.priority, ++arrivals_);
    line_[*client.place] = &waiter;
  }
  return admitted;
}

void Staging::leaveLine(Client& client) {
  if (!client.place) return;
  line_.erase(*std::exchange(client.place, std::nullopt));
  wakeFirstInLine();
}

void Staging::wakeFirstInLine() {
  if (!line_.empty()) line_.begin()->second->wake();
}

std::unique_ptr<Staging::Slot> Staging::take(Client& client, uint64_t bytes, Side hostSide) {
  bytes = roundUp(bytes, kSlotAlignment);
  // The host writes fastest to slots that it has just used. The device is slow to write what a core
  // still has in its cache, so downloads go round the whole area.
  std::optional<uint64_t> address = hostSide == kDst ? carve(bytes, nextDownload_) : std::nullopt;
  if (!address) address = carve(bytes, 0);
  assert(address && *address + bytes <= memory_.address + memory_.size);
  if (hostSide == kDst) nextDownload_ = address.value() + bytes;
  return std::make_unique<Slot>(*this, client, address.value(), bytes);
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
