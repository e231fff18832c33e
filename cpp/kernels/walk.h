// How the kernel in kernel.h finds the addresses of its items.
#pragma once

#include <type_traits>

#include "kernels/shape.h"

#ifdef __CUDACC__
#define M3D_PRAGMA(text) _Pragma(#text)
#else
#define M3D_PRAGMA(text)
#endif
#define M3D_UNROLL M3D_PRAGMA(unroll)
#define M3D_UNROLL_BY(count) M3D_PRAGMA(unroll count)

namespace m3d::kernel {

// Returns the position along the axis, and leaves the index into the remaining axes.
M3D_KERNEL uint32_t split(uint32_t& index, const Axis& axis) {
  const uint32_t whole = index;
  index = (static_cast<uint32_t>(uint64_t{whole} * axis.magic >> 32) + whole) >> axis.shift;
  return whole - index * axis.size;
}

template <class Offset>
M3D_KERNEL void step(Ends<Offset>& at, const Axis& axis, uint32_t position) {
  at.src += position * static_cast<Offset>(axis.srcStride);
  at.dst += position * static_cast<Offset>(axis.dstStride);
}

// Finds several items at once, so that each axis is fetched once. Unused axes are zeros.
template <bool kSimple = false, uint32_t kCount>
M3D_KERNEL void locate(const Walk& walk, uint32_t firstAxis, Addresses base,
                       uint32_t (&index)[kCount], Addresses (&at)[kCount]) {
  using Offset = std::conditional_t<kSimple, uint32_t, uint64_t>;
  using Signed = std::make_signed_t<Offset>;
  const uint32_t rank = kSimple ? kSimpleRank : walk.rank;
  Ends<Offset> offset[kCount] = {};
  M3D_UNROLL_BY((kSimple ? kSimpleRank : 1))
  for (uint32_t a = firstAxis; a + 1 < rank; ++a) {
    const Axis axis = walk.axes[a];
    M3D_UNROLL
    for (uint32_t k = 0; k < kCount; ++k) step(offset[k], axis, split(index[k], axis));
  }
  const Axis last = walk.axes[rank - 1];
  M3D_UNROLL
  for (uint32_t k = 0; k < kCount; ++k) {
    step(offset[k], last, index[k]);
    at[k] = {base.src + static_cast<Signed>(offset[k].src),
             base.dst + static_cast<Signed>(offset[k].dst)};
  }
}

// Finds a thread's items, from `item` on, where axes[0] counts the words of a row: the start of
// each one's row, and which word of it that is.
template <bool kSimple = false, uint32_t kCount>
M3D_KERNEL void locateInRows(const Walk& walk, Addresses base, uint32_t item,
                             uint32_t (&word)[kCount], Addresses (&row)[kCount]) {
  uint32_t index[kCount];
  M3D_UNROLL
  for (uint32_t k = 0; k < kCount; ++k) {
    index[k] = item + k * kThreads;
    word[k] = split(index[k], walk.axes[0]);
  }
  locate<kSimple>(walk, 1, base, index, row);
}

}  // namespace m3d::kernel
