#include "geometry/range_map.h"

namespace m3d {

void RangeMap::stamp(Range range, uint64_t stamp) {
  auto at = pieces_.upper_bound(range.begin);
  if (at != pieces_.end() && at->second.begin < range.begin) {
    pieces_.emplace_hint(at, range.begin, at->second);
  }
  at = pieces_.erase(at, pieces_.upper_bound(range.end));
  if (at != pieces_.end() && at->second.begin < range.end) at->second.begin = range.end;
  pieces_.emplace_hint(at, range.end, Piece{range.begin, stamp});
}

// Older pieces are dropped on the way, so that no query pays for them twice.
bool RangeMap::hasAfter(Range range, uint64_t stamp) {
  auto at = pieces_.upper_bound(range.begin);
  for (; at != pieces_.end() && at->second.begin < range.end; at = pieces_.erase(at)) {
    if (at->second.stamp > stamp) return true;
  }
  return false;
}

void RangeMap::forgetUpTo(uint64_t stamp) {
  std::erase_if(pieces_, [stamp](const auto& piece) { return piece.second.stamp <= stamp; });
}

}  // namespace m3d
