#include "core/coalesce.h"

#include "core/tuning.h"

namespace m3d {
namespace {

std::array<int64_t, 2> stepBetween(const Copy& from, const Copy& to) {
  const auto step = [&](Side side) {
    return static_cast<int64_t>(to.layout.address[side] - from.layout.address[side]);
  };
  return {step(kSrc), step(kDst)};
}

// How many of the first copies are alike and equally spaced.
size_t lineLength(std::span<const Copy> copies) {
  size_t length = 1;
  while (length < copies.size() &&
         stepBetween(copies[length - 1], copies[length]) == stepBetween(copies[0], copies[1]) &&
         copies[length].isLike(copies[0])) {
    ++length;
  }
  return length;
}

Vector<Copy> joinLines(std::span<const Copy> copies) {
  Vector<Copy> joined;
  joined.reserve(copies.size());
  while (!copies.empty()) {
    Layout& layout = joined.emplace_back(copies.front()).layout;
    const size_t length = layout.rank < kMaxRank ? lineLength(copies) : 1;
    const bool joins = length >= tuning::kJoinedCopies;
    if (joins) {
      layout.axes[layout.rank++] = {length, stepBetween(copies[0], copies[1])};
      layout.normalize(kDst);
    }
    copies = copies.subspan(joins ? length : 1);
  }
  return joined;
}

}  // namespace

Vector<Copy> coalesce(std::span<const Copy> copies) {
  Vector<Copy> joined = joinLines(copies);
  // Lines join into planes, and planes into volumes.
  for (size_t before = copies.size(); joined.size() * 2 < before; joined = joinLines(joined)) {
    before = joined.size();
  }
  return joined;
}

}  // namespace m3d
