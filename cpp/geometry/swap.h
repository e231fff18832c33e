// Recognises a byte swap, which a layout spells as a first axis that the source walks backwards.
#pragma once

#include <algorithm>
#include <optional>

#include "geometry/layout.h"

namespace m3d {

// If `layout` both swaps and transposes scalars: the transpose alone, whose rows are the scalars
// and whose axes are the others. The swap's axis would hide that the sides differ in their fastest.
inline std::optional<Layout> transposeUnderSwap(const Layout& layout) {
  if (layout.run != 1 || layout.rank < 3 || layout.converts()) return std::nullopt;
  const auto& [bytes, stride] = layout.axes[0];
  const bool reverses = magnitude(stride[kSrc]) == 1 && stride[kDst] == -stride[kSrc];
  if (!reverses || (bytes != 2 && bytes != 4 && bytes != 8)) {
    return std::nullopt;
  }
  Layout plain = layout;
  plain.address[stride[kSrc] < 0 ? kSrc : kDst] -= bytes - 1;
  plain.run = bytes;
  std::shift_left(plain.axes.begin(), plain.axes.begin() + plain.rank--, 1);
  return plain.transposes() ? std::optional(plain) : std::nullopt;
}

}  // namespace m3d
