// Copies between host addresses or files, which do not depend on each other, as pieces for threads
// to share.
#pragma once

#include "copy/copy.h"
#include "geometry/tiling.h"
#include "host/copy.h"
#include "host/file_queue.h"
#include "runtime/host_queue.h"

namespace m3d {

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
  struct Part {
    Tiling pieces;
    uint64_t end;  // Counts the pieces of earlier parts too.
  };

  // Returns the number of all pieces so far.
  uint64_t addPieces(const Layout& layout, uint64_t pieceBytes);
  std::pair<const Copy&, Layout> pieceAt(uint64_t index) const;
  void move(const Copy& copy, const Layout& piece) const;

  const Vector<Copy> copies_;
  const Store store_;
  Vector<uint64_t> weights_;
  uint64_t cost_ = 0;
  Vector<Part> parts_;
};

}  // namespace m3d
