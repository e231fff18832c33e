// Cuts a copy of more axes than a Layout holds into parts: one for each index of the extra axes.
#pragma once

#include "geometry/layout.h"

namespace m3d {

class Partition {
 public:
  // `whole` is normalized for kDst, and so is each part.
  explicit Partition(const WideLayout& whole);

  uint64_t count() const { return extra_.rows(); }
  Layout part(uint64_t index) const;

 private:
  Layout first_;
  Layout extra_;  // Its axes lead from the first part to the others.
};

}  // namespace m3d
