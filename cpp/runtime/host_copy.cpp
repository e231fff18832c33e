#include "runtime/host_copy.h"

#include <algorithm>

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
  copy.isFill() ? host::fill(piece, copy.pattern, store_) : host::copy(piece, store_);
}

void HostCopy::runHere() const {
  for (const Copy& copy : copies_) move(copy, copy.layout);
}

HostJob::Spec HostCopy::asJob(uint64_t threads) {
  const uint64_t pieceCost = std::clamp(cost_ / (threads * tuning::piecesPerThread()),
                                        tuning::minPieceBytes(), tuning::maxPieceBytes());
  parts_.reserve(copies_.size());
  uint64_t pieces = 0;
  for (size_t index = 0; index < copies_.size(); ++index) {
    const Tiling tiling(copies_[index].layout, pieceCost / weights_[index]);
    pieces += tiling.count();
    parts_.push_back({tiling, pieces});
  }
  const auto movePiece = [this](uint64_t piece) {
    const auto part = std::ranges::upper_bound(parts_, piece, {}, &Part::end);
    move(copies_[part - parts_.begin()],
         part->pieces.tile(piece + part->pieces.count() - part->end));
  };
  return {pieces, movePiece, memories(), cost_, threads};
}

}  // namespace m3d
