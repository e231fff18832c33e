#include "runtime/host_copy.h"

#include <algorithm>

#include "host/file_copy.h"

namespace m3d {
namespace {

const uint64_t* patternOf(const Copy& copy) { return copy.isFill() ? &copy.pattern : nullptr; }

}  // namespace

void moveOnHost(const Copy& copy, const Layout& piece, Store store) {
  host::move(piece, copy.conversion, patternOf(copy), store);
}

HostCopy::HostCopy(Vector<Copy> copies, Store store) : copies_(std::move(copies)), store_(store) {
  weights_.reserve(copies_.size());
  for (const Copy& copy : copies_) {
    weights_.push_back(host::weightOf(copy.layout, store_));
    cost_ += costOf(weights_.size() - 1);
  }
}

Vector<const Memory*> HostCopy::memories() const {
  Vector<const Memory*> found;
  found.reserve(2);
  for (const Side side : kSides) {
    for (const Copy& copy : copies_) {
      const Memory* memory = copy.memory[side];
      if (memory != nullptr && (found.empty() || found.back() != memory)) found.push_back(memory);
    }
  }
  return found;
}

void HostCopy::runHere() const {
  for (const Copy& copy : copies_) moveOnHost(copy, copy.layout, store_);
}

void HostCopy::addPart(std::span<const Copy> copies, const std::optional<Tiling>& pieces) {
  parts_.push_back({copies, pieces, pieceCount() + (pieces ? pieces->count() : 1)});
}

void HostCopy::visitPiece(uint64_t index, auto body) const {
  const auto& [copies, pieces, end] = *std::ranges::upper_bound(parts_, index, {}, &Part::end);
  if (pieces) return body(copies.front(), pieces->tile(index + pieces->count() - end));
  for (const Copy& copy : copies) body(copy, copy.layout);
}

HostJob::Spec HostCopy::asJob(uint64_t threads) {
  const uint64_t pieceCost = std::clamp(cost_ / (threads * tuning::piecesPerThread()),
                                        tuning::minPieceBytes(), tuning::maxPieceBytes());
  for (size_t first = 0, end = 0; first < copies_.size(); first = end) {
    uint64_t cost = costOf(end++);
    while (end < copies_.size() && (cost += costOf(end)) <= pieceCost) ++end;
    const auto copies = std::span(copies_).subspan(first, end - first);
    costOf(first) <= pieceCost
        ? addPart(copies, std::nullopt)
        : addPart(copies, Tiling(copies.front().layout, pieceCost / weights_[first]));
  }
  const auto movePiece = [this](uint64_t index) {
    visitPiece(index,
               [this](const Copy& copy, const Layout& piece) { moveOnHost(copy, piece, store_); });
  };
  return {pieceCount(), movePiece, memories(), cost_, threads};
}

uint64_t HostCopy::postTo(FileQueue& queue) {
  for (const Copy& copy : copies_) {
    const Side inFile = copy.is(kDst, Kind::kFile) ? kDst : kSrc;
    Layout layout = copy.layout;
    layout.normalize(inFile);
    addPart({&copy, 1}, Tiling(layout, host::filePieceBytes(layout, inFile)));
  }
  return queue.post(pieceCount(), [this](uint64_t index, uint64_t buffer) {
    visitPiece(index, [&](const Copy& copy, const Layout& piece) {
      const File* source = copy.isFill() ? nullptr : copy.memory[kSrc]->file();
      host::copyWithFiles(
          {piece, {source, copy.memory[kDst]->file()}, copy.conversion, patternOf(copy)}, buffer,
          store_);
    });
  });
}

}  // namespace m3d
