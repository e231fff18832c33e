#pragma once

#include <map>

#include "geometry/layout.h"

namespace m3d {

// The latest of the increasing stamps that have been put on each address.
class RangeMap {
 public:
  size_t size() const { return pieces_.size(); }

  void stamp(Range range, uint64_t stamp);
  // Whether any address in the range has a later stamp than this. Earlier ones may be forgotten.
  bool hasAfter(Range range, uint64_t stamp);
  void forgetUpTo(uint64_t stamp);

 private:
  struct Piece {
    uint64_t begin;
    uint64_t stamp;
  };

  std::map<uint64_t, Piece> pieces_;  // By their ends. They do not overlap.
};

}  // namespace m3d
