#pragma once

#include <algorithm>
#include <cstdint>

#include "base/tuning.h"

namespace m3d {

// The host threads that an upload needs to keep the link full. Any more would only spin.
// A download keeps them all: a core that went idle would keep slots in its cache, and slow the
// link.
class ThreadGovernor {
 public:
  explicit ThreadGovernor(uint64_t most) : most_(most), threads_(most) {}

  uint64_t threads() const { return threads_; }

  void waitedForLink() { waited_ = true; }
  void finishedChunk(uint64_t bytes) {
    bytes_ += bytes;
    const bool sheds = waited_ && bytes_ > tuning::kUnpacedBytes;
    threads_ = std::min(sheds ? std::max(threads_ - 1, (most_ + 1) / 2) : threads_ + 2, most_);
    waited_ = false;
  }

 private:
  uint64_t most_;
  uint64_t threads_;
  uint64_t bytes_ = 0;
  bool waited_ = false;
};

}  // namespace m3d
