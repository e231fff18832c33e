#include "plan/coalesce.h"

#include "base/tuning.h"

namespace m3d {
namespace {

// How many of the first copies are alike and equally spaced.
size_t lineLength(std::span<const Copy> copies) {
  size_t length = 1;
  while (length < copies.size() &&
         copies[length - 1].layout.stepTo(copies[length].layout) ==
             copies[0].layout.stepTo(copies[1].layout) &&
         copies[length].isLike(copies[0])) {
    ++length;
  }
  return length;
}

// Returns a copy for each line of boxes up to `mostBytes`, and adds the other boxes to `apart`.
Vector<Copy> joinLines(std::span<const Copy> copies, uint64_t mostBytes, Vector<Copy>& apart) {
  Vector<Copy> joined;
  while (!copies.empty()) {
    const bool mayJoin = copies[0].layout.rank < kMaxRank && copies[0].layout.bytes() <= mostBytes;
    const size_t length = mayJoin ? lineLength(copies) : 1;
    if (length < tuning::joinedCopies()) {
      apart.push_back(copies[0]);
      copies = copies.subspan(1);
      continue;
    }
    Layout& layout = joined.emplace_back(copies[0]).layout;
    layout.axes[layout.rank++] = {length, copies[0].layout.stepTo(copies[1].layout)};
    layout.normalize(kDst);
    copies = copies.subspan(length);
  }
  return joined;
}

}  // namespace

Vector<Copy> coalesce(std::span<const Copy> copies) {
  Vector<Copy> result;
  // A large box is better off on the route that suits its own shape.
  Vector<Copy> lines = joinLines(copies, tuning::mergedBytes(), result);
  // Lines join into planes, and planes into volumes.
  while (!lines.empty()) lines = joinLines(lines, UINT64_MAX, result);
  return result;
}

}  // namespace m3d
