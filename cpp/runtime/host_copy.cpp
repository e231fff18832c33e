#include "runtime/host_copy.h"

#include <algorithm>

#include "host/file_copy.h"

namespace m3d {

HostCopy::HostCopy(Vector<Copy> copies, Store store) : copies_(std::move(copies)), store_(store) {
  weights_.reserve(copies_.size());
  for (const Copy& copy : copies_) {
    weights_.push_back(host::weightOf(copy.layout, store_));
    cost_ += copy.layout.bytes() * weights_.back();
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

void HostCopy::move(const Copy& copy, const Layout& piece) const {
  host::move(piece, copy.conversion, copy.isFill() ? &copy.pattern : nullptr, store_);
}

void HostCopy::runHere() const {
  for (const Copy& copy : copies_) move(copy, copy.layout);
}

uint64_t HostCopy::addPieces(const Layout& layout, uint64_t pieceBytes) {
  parts_.reserve(copies_.size());
  const Tiling tiling(layout, pieceBytes);
  parts_.push_back({tiling, tiling.count() + (parts_.empty() ? 0 : parts_.back().end)});
  return parts_.back().end;
}

std::pair<const Copy&, Layout> HostCopy::pieceAt(uint64_t index) const {
  const auto part = std::ranges::upper_bound(parts_, index, {}, &Part::end);
  return {copies_[part - parts_.begin()],
          part->pieces.tile(index + part->pieces.count() - part->end)};
}

HostJob::Spec HostCopy::asJob(uint64_t threads) {
  const uint64_t pieceCost = std::clamp(cost_ / (threads * tuning::piecesPerThread()),
                                        tuning::minPieceBytes(), tuning::maxPieceBytes());
  uint64_t pieces = 0;
  for (size_t index = 0; index < copies_.size(); ++index) {
    pieces = addPieces(copies_[index].layout, pieceCost / weights_[index]);
  }
  const auto movePiece = [this](uint64_t index) {
    const auto [copy, piece] = pieceAt(index);
    move(copy, piece);
  };
  return {pieces, movePiece, memories(), cost_, threads};
}

uint64_t HostCopy::postTo(FileQueue& queue) {
  uint64_t pieces = 0;
  for (const Copy& copy : copies_) {
    const Side inFile = copy.is(kDst, Kind::kFile) ? kDst : kSrc;
    Layout layout = copy.layout;
    layout.normalize(inFile);
    pieces = addPieces(layout, host::filePieceBytes(layout, inFile));
  }
  return queue.post(pieces, [this](uint64_t index, uint64_t buffer) {
    const auto [copy, piece] = pieceAt(index);
    const File* source = copy.isFill() ? nullptr : copy.memory[kSrc]->file();
    host::copyWithFiles({piece,
                         {source, copy.memory[kDst]->file()},
                         copy.conversion,
                         copy.isFill() ? &copy.pattern : nullptr},
                        buffer, store_);
  });
}

}  // namespace m3d
