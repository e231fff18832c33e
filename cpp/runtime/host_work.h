// Host copies spread over the thread pool, in slices that end on time.
#pragma once

#include <optional>

#include "copy/copy.h"
#include "host/copy.h"
#include "host/thread_pool.h"

namespace m3d {

class HostWork {
 public:
  // The copies must not depend on each other.
  HostWork(Vector<Copy> copies, uint64_t threads, Store store);

  // Starts to fault a new result in, a huge page per thread: threads that share a copy would all
  // wait for the same page. It writes to all of the result, so no other work on that may run first.
  void prefault(const Memory& result);
  // Whether that is unfinished, and has so many threads that the caller need not join in.
  bool waitsForPages();

  // Call these two during a NoJsScope. They throw if JavaScript has taken a buffer away since the
  // last. Sets the pool to work and returns. False if the pages are not in yet.
  bool start();
  // Joins in as well. True once all is done.
  bool run(Deadline deadline);

 private:
  struct Part {
    Tiling pieces;
    uint64_t end;  // Counts the pieces of earlier parts too.
  };

  Vector<Part> cutIntoPieces();
  void movePiece(uint64_t piece) const;
  void checkIntact() const;
  uint64_t prefaultThreads() const;

  Vector<Copy> copies_;
  uint64_t threads_;
  Store store_;
  Vector<Part> parts_;
  std::optional<ParallelFor> prefault_;
  ParallelFor pieces_;  // Last, so that its helpers have left before the rest is destroyed.
};

void adviseHugePages(uint64_t address, uint64_t bytes);

}  // namespace m3d
