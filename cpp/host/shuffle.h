// Gathers narrow elements into a dense destination with byte shuffles: channels that are split,
// joined or reordered, mirrored rows, and short steps.
//
// The destination's fastest axes, as far as they fit a vector, make a cell, such as a pixel. Along
// the next axis, each store writes as many cells as fit, picked out of a few loads from the source.
#pragma once

#include <optional>

#include "host/walk.h"

namespace m3d::host {

class Shuffle {
 public:
  // Empty where moving one element at a time is as quick.
  static std::optional<Shuffle> of(const Layout& layout);

  // Returns the rest of the copy: the last cells of each line, where a vector would overshoot.
  Layout run(Layout layout) const;

 private:
  struct Load {
    int64_t offset;
    std::array<int8_t, kVectorBytes> picks;  // For each byte of the store. Negative for none.
  };

  // Returns how many cells must follow a store's own, to hold all that it touches.
  uint64_t addLoads(const Layout& store);
  template <uint64_t kLoads = 1>
  void runLines(const Layout& layout) const;

  int axis_ = 0;
  uint64_t stores_ = 0;  // Per line.
  uint64_t cellsPerStore_ = 0;
  std::array<int64_t, 2> step_{};
  uint64_t loadCount_ = 0;
  std::array<Load, kVectorBytes> loads_;
};

}  // namespace m3d::host
