// What the loops of a host thread have in common.
#pragma once

#include "geometry/layout.h"

namespace m3d::host {

inline constexpr uint64_t kLineBytes = 64;
inline constexpr uint64_t kVectorBytes = 16;

inline char* at(uint64_t address) { return reinterpret_cast<char*>(address); }

inline void prefetch(uint64_t address) { __builtin_prefetch(at(address), 0, 2); }

inline void prefetchRow(uint64_t row, uint64_t bytes) {
  for (uint64_t line = row & -kLineBytes; line < row + bytes; line += kLineBytes) prefetch(line);
}

// Whether a cache line of the source holds several rows.
inline bool sharesSourceLines(const Layout& layout) {
  const int axis = layout.fastestAxis(kSrc);
  return axis >= 0 && magnitude(layout.axes[axis].stride[kSrc]) < kLineBytes;
}

// Calls body(src, dst) for each position along the axes from `first` up.
template <class Body>
void forEach(const Layout& layout, int first, Body body) {
  std::array<uint64_t, kMaxRank> index{};
  auto address = layout.address;
  for (int a = 0;;) {
    body(address[kSrc], address[kDst]);
    for (a = first; a < layout.rank; ++a) {
      const Axis& axis = layout.axes[a];
      const bool wraps = ++index[a] == axis.size;
      for (const Side side : kSides) {
        address[side] += axis.stride[side] * (wraps ? 1 - axis.size : 1);
      }
      if (!wraps) break;
      index[a] = 0;
    }
    if (a >= layout.rank) return;
  }
}

}  // namespace m3d::host
