#pragma once

#include "geometry/layout.h"

namespace m3d {

// Cuts a layout into tiles of at most `tileBytes`. A tile keeps some length along the fastest axis
// of each side, so that the tiles of a transpose still use whole cache lines.
class Tiling {
 public:
  Tiling(const Layout& whole, uint64_t tileBytes);

  uint64_t count() const { return count_; }
  Layout tile(uint64_t index) const;

 private:
  Layout whole_;
  uint64_t run_;
  std::array<uint64_t, kMaxRank> size_{1, 1, 1, 1, 1};
  uint64_t count_;
};

}  // namespace m3d
