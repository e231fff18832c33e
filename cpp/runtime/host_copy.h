// Copies between host addresses or files, which do not depend on each other, as pieces for threads
// to share.
#pragma once

#include "copy/copy.h"
#include "geometry/tiling.h"
#include "host/copy.h"
#include "host/file_queue.h"
#include "runtime/host_queue.h"

namespace m3d {

// `piece` is the copy's layout, or a tile of it. No side is a file.
void moveOnHost(const Copy& copy, const Layout& piece, Store store);

// Whether moving its bytes takes about as long as queueing it would.
inline bool isTiny(const Copy& copy) {
  return copy.layout.bytes() <= tuning::tinyBytes() && !copy.usesFiles();
}

class HostCopy {
 public:
  HostCopy(Vector<Copy> copies, Store store);
  HostCopy(const HostCopy&) = delete;

  // Its bytes, weighted by how slowly their layouts are copied.
  uint64_t cost() const { return cost_; }
  Vector<const Memory*> memories() const;

  void runHere() const;
  // These jobs refer to this object. Copies with files can only be posted to a FileQueue.
  HostJob::Spec asJob(uint64_t threads);
  uint64_t postTo(FileQueue& queue);

 private:
  // One copy that is cut into pieces, or small copies that make one piece together.
  struct Part {
    std::span<const Copy> copies;
    std::optional<Tiling> pieces;
    uint64_t end;  // Counts the pieces of earlier parts too.
  };

  uint64_t costOf(size_t index) const { return copies_[index].layout.bytes() * weights_[index]; }
  uint64_t pieceCount() const { return parts_.empty() ? 0 : parts_.back().end; }
  void addPart(std::span<const Copy> copies, const std::optional<Tiling>& pieces);
  // Calls body(copy, layout) for all that is in a piece.
  void visitPiece(uint64_t index, auto body) const;

  const Vector<Copy> copies_;
  const Store store_;
  Vector<uint64_t> weights_;
  uint64_t cost_ = 0;
  Vector<Part> parts_;
};

}  // namespace m3d
