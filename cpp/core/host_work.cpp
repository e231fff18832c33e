#include "core/host_work.h"

#include <sys/mman.h>

#include <algorithm>

#include "core/host_copy.h"
#include "core/thread_pool.h"

namespace m3d {
namespace {

constexpr uint64_t kHugePageBytes = 2 * kMiB;

// What a byte costs, next to one in a long row: a thin row takes a cache line all the same.
uint64_t weightOf(const Layout& layout) {
  if (layout.run >= 256 || layout.rank == 0) return 1;
  return isTranspose(layout) ? 2 : std::clamp<uint64_t>(256 / layout.run, 2, 32);
}

Range hugePagesIn(uint64_t address, uint64_t bytes) {
  const uint64_t first = ceilDiv(address, kHugePageBytes);
  return {first, std::max(first, (address + bytes) / kHugePageBytes)};
}

}  // namespace

HostWork::HostWork(Vector<Copy> copies, uint64_t threads, bool streaming)
    : copies_(std::move(copies)), threads_(threads), streaming_(streaming) {
  uint64_t cost = 0;
  for (const Copy& copy : copies_) cost += copy.layout.bytes() * weightOf(copy.layout);
  if (cost <= tuning::kSoloBytes) threads_ = 1;
  const uint64_t share = threads_ == 1 ? cost : cost / (threads_ * tuning::kPiecesPerThread);
  const uint64_t pieceCost = std::clamp(share, tuning::kMinPieceBytes, tuning::kMaxPieceBytes);

  parts_.reserve(copies_.size());
  uint64_t pieces = 0;
  for (const Copy& copy : copies_) {
    const Tiling tiling(copy.layout, pieceCost / weightOf(copy.layout));
    pieces += tiling.count();
    parts_.push_back({tiling, pieces});
  }
}

void HostWork::prefault(const Memory& result) {
  adviseHugePages(result.address, result.size);
  untouchedPages_ = hugePagesIn(result.address, result.size);
}

bool HostWork::run(Deadline deadline, uint64_t mostThreads) {
  for (const Side side : kSides) {
    const Memory* checked = nullptr;
    for (const Copy& copy : copies_) {
      if (copy.memory[side] != nullptr && copy.memory[side] != checked) {
        copy.memory[side]->checkIntact();
      }
      checked = copy.memory[side];
    }
  }
  if (auto& [page, end] = untouchedPages_; page < end) {
    page = shareWork(page, end, threads_, deadline, [](uint64_t number) {
      *reinterpret_cast<volatile char*>(number * kHugePageBytes) = 0;
    });
    return false;
  }
  next_ = shareWork(
      next_, parts_.back().end, std::min(threads_, mostThreads), deadline, [this](uint64_t piece) {
        const auto part = std::ranges::upper_bound(parts_, piece, {}, &Part::end);
        const Copy& copy = copies_[part - parts_.begin()];
        const Layout tile = part->pieces.tile(piece + part->pieces.count() - part->end);
        copy.isFill() ? fillOnHost(tile, copy.pattern) : copyOnHost(tile, streaming_);
      });
  return next_ == parts_.back().end;
}

void adviseHugePages(uint64_t address, uint64_t bytes) {
  const Range pages = hugePagesIn(address, bytes);
  if (pages.begin == pages.end) return;
  madvise(reinterpret_cast<void*>(pages.begin * kHugePageBytes),
          (pages.end - pages.begin) * kHugePageBytes, MADV_HUGEPAGE);
}

}  // namespace m3d
