#include "runtime/staging.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/tuning.h"

namespace m3d {
namespace {

constexpr uint64_t kSlotAlignment = 4 * kKiB;
constexpr uint64_t kTileAlignment = 128;
// Bounds the work of planning a chunk, and the size of its launch table.
constexpr uint64_t kLeastTileShare = 4 * kKiB;

}  // namespace

Staging::Slot::Slot(Staging& staging, uint64_t address, uint64_t bytes, uint64_t& held)
    : address(address), bytes(bytes), staging_(staging), held_(held) {
  staging_.freeBytes_ -= bytes;
  held_ += bytes;
}

Staging::Slot::~Slot() {
  staging_.freeBytes_ += bytes;
  held_ -= bytes;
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
}

Staging::Staging(std::shared_ptr<Allocation> pinned)
    : memory_(std::move(pinned)),
      gaps_{{memory_.address, memory_.size}},
      freeBytes_(memory_.size) {}

uint64_t Staging::chunkBytesFor(uint64_t copyBytes, Side hostSide) const {
  const auto best = static_cast<uint64_t>(std::sqrt(copyBytes * tuning::kChunkCostBytes));
  const uint64_t most = hostSide == kSrc ? tuning::kUploadRingBytes / (tuning::kChunksAtOnce + 1)
                                         : tuning::kMaxChunkBytes;
  const uint64_t wanted = std::clamp(best, tuning::kMinChunkBytes, most);
  // Stalled streams may hold slots all over the area.
  uint64_t largestGap = 0;
  for (const auto& [address, bytes] : gaps_) largestGap = std::max(largestGap, bytes);
  const uint64_t room = std::min(freeBytes_ / 8, largestGap / 2);
  return std::bit_floor(std::min(wanted, std::max(room, 4 * kLeastTileShare)));
}

std::unique_ptr<Staging::Slot> Staging::take(uint64_t bytes, Side hostSide, uint64_t& held) {
  bytes = roundUp(bytes, kSlotAlignment);
  if (held > 0 && held + 2 * bytes > freeBytes_) return nullptr;
  // The host writes fastest to slots that it has just used. The device is slow to write what a core
  // still has in its cache, so downloads go round the whole area.
  std::optional<uint64_t> address = hostSide == kDst ? carve(bytes, nextDownload_) : std::nullopt;
  if (!address) address = carve(bytes, 0);
  if (!address) return nullptr;
  if (hostSide == kDst) nextDownload_ = *address + bytes;
  return std::make_unique<Slot>(*this, *address, bytes, held);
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

Vector<Copy> Chunk::via(Side side, Memory& staging, uint64_t address) const {
  Vector<Copy> halves;
  halves.reserve(tiles.size());
  for (const Copy& tile : tiles) {
    halves.push_back(tile.via(side, staging, address));
    address += roundUp(tile.layout.bytes(), kTileAlignment);
  }
  return halves;
}

Chunker::Chunker(std::span<const Copy> copies, Side order, uint64_t chunkBytes)
    : copies_(copies), order_(order), chunkBytes_(chunkBytes) {}

Chunk Chunker::next() {
  Chunk chunk;
  for (uint64_t used = 0; !done();) {
    Copy tile = copies_.front();
    if (!tiling_) {
      tile.layout.normalize(order_);
      tiling_.emplace(tile.layout, chunkBytes_);
    }
    tile.layout = tiling_->tile(tile_);
    const uint64_t bytes = roundUp(tile.layout.bytes(), kTileAlignment);
    used += std::max(bytes, kLeastTileShare);
    if (used > chunkBytes_ && !chunk.tiles.empty()) break;
    tile.layout.normalize(order_);
    chunk.tiles.push_back(tile);
    chunk.bytes += bytes;
    if (++tile_ == tiling_->count()) {
      tile_ = 0;
      tiling_.reset();
      copies_ = copies_.subspan(1);
    }
  }
  return chunk;
}

}  // namespace m3d
