// Host copies spread over the thread pool, in slices that end on time.
#pragma once

#include "core/copy.h"
#include "core/host_copy.h"
#include "core/thread_pool.h"

namespace m3d {

class HostWork {
 public:
  // The copies must not depend on each other.
  HostWork(Vector<Copy> copies, uint64_t threads, Store store);

  uint64_t bytes() const { return bytes_; }

  // Starts to fault a new result in, a huge page per thread: threads that share a copy would all
  // wait for the same page. It writes to all of the result, so no other work on that may run first.
  void prefault(const Memory& result);
  bool waitsForPages() { return prefault_ && prefault_->isLeftToPool(); }

  // True once all is done. Throws if JavaScript has taken a buffer away since the last slice.
  bool run(Deadline deadline, uint64_t mostThreads = UINT64_MAX);

 private:
  struct Part {
    Tiling pieces;
    uint64_t end;  // Counts the pieces of earlier parts too.
  };

  Vector<Copy> copies_;
  Vector<Part> parts_;
  uint64_t bytes_ = 0;
  uint64_t threads_;
  std::unique_ptr<Errand> prefault_;
  uint64_t next_ = 0;
  Store store_;
};

void adviseHugePages(uint64_t address, uint64_t bytes);

}  // namespace m3d
