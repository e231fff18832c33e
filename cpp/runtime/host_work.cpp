#include "runtime/host_work.h"

#include <sys/mman.h>

#include <algorithm>

namespace m3d {
namespace {

constexpr uint64_t kPageBytes = 4 * kKiB;
constexpr uint64_t kHugePageBytes = 2 * kMiB;

}  // namespace

HostWork::HostWork(Vector<Copy> copies, uint64_t threads, Store store)
    : copies_(std::move(copies)),
      threads_(threads),
      store_(store),
      parts_(cutIntoPieces()),
      pieces_(ParallelFor::Hours::kShift, parts_.back().end,
              [this](uint64_t piece) { movePiece(piece); }) {}

Vector<HostWork::Part> HostWork::cutIntoPieces() {
  Vector<uint64_t> weights;
  weights.reserve(copies_.size());
  uint64_t cost = 0;
  for (const Copy& copy : copies_) {
    weights.push_back(host::weightOf(copy.layout, store_));
    cost += copy.layout.bytes() * weights.back();
  }
  if (cost <= tuning::kSoloBytes) threads_ = 1;
  const uint64_t share = threads_ == 1 ? cost : cost / (threads_ * tuning::kPiecesPerThread);
  const uint64_t pieceCost = std::clamp(share, tuning::kMinPieceBytes, tuning::kMaxPieceBytes);

  Vector<Part> parts;
  parts.reserve(copies_.size());
  uint64_t pieces = 0;
  for (size_t index = 0; index < copies_.size(); ++index) {
    const Layout& layout = copies_[index].layout;
    const Tiling tiling(layout, pieceCost / weights[index]);
    pieces += tiling.count();
    parts.push_back({tiling, pieces});
  }
  return parts;
}

void HostWork::movePiece(uint64_t piece) const {
  const auto part = std::ranges::upper_bound(parts_, piece, {}, &Part::end);
  const Copy& copy = copies_[part - parts_.begin()];
  const Layout tile = part->pieces.tile(piece + part->pieces.count() - part->end);
  copy.isFill() ? host::fill(tile, copy.pattern, store_) : host::copy(tile, store_);
}

void HostWork::prefault(const Memory& result) {
  if (result.size < 2 * kHugePageBytes) return;
  adviseHugePages(result.address, result.size);
  const Range bytes{result.address, result.address + result.size};
  const uint64_t first = bytes.begin / kHugePageBytes;
  // The ends of the result, and all of it where the system has no huge pages, are small pages.
  const auto touch = [=](uint64_t page) {
    const uint64_t start = (first + page) * kHugePageBytes;
    const uint64_t end = std::min(start + kHugePageBytes, bytes.end);
    for (uint64_t at = std::max(start, bytes.begin); at < end; at += kPageBytes) {
      *reinterpret_cast<volatile char*>(at) = 0;
    }
  };
  prefault_.emplace(ParallelFor::Hours::kSpare, ceilDiv(bytes.end, kHugePageBytes) - first, touch);
  prefault_->post(prefaultThreads());
}

uint64_t HostWork::prefaultThreads() const {
  return threads_ - threads_ / tuning::kThreadsPerCollectorCore;
}

bool HostWork::waitsForPages() {
  return prefault_ && !prefault_->done() &&
         prefault_->post(prefaultThreads()) >= tuning::kUnaidedHelpers;
}

void HostWork::checkIntact() const {
  for (const Side side : kSides) {
    const Memory* checked = nullptr;
    for (const Copy& copy : copies_) {
      if (copy.memory[side] != nullptr && copy.memory[side] != checked) {
        copy.memory[side]->checkIntact();
      }
      checked = copy.memory[side];
    }
  }
}

bool HostWork::start() {
  checkIntact();
  if (prefault_ && !prefault_->done()) return false;
  prefault_.reset();
  pieces_.post(threads_);
  return true;
}

bool HostWork::run(Deadline deadline) {
  while (!start()) {
    if (!prefault_->finish(deadline)) return false;
  }
  return pieces_.finish(deadline);
}

void adviseHugePages(uint64_t address, uint64_t bytes) {
  const uint64_t begin = roundUp(address, kHugePageBytes);
  const uint64_t end = (address + bytes) / kHugePageBytes * kHugePageBytes;
  if (begin < end) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
}

}  // namespace m3d
