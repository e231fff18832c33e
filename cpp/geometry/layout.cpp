#include "geometry/layout.h"

#include <algorithm>

#include "base/error.h"

namespace m3d {

template <int kCapacity>
Range BasicLayout<kCapacity>::range(Side side) const {
  Range span{address[side], address[side] + rowBytes(side)};
  for (int a = 0; a < rank; ++a) {
    const int64_t reach = axes[a].stride[side] * static_cast<int64_t>(axes[a].size - 1);
    (reach < 0 ? span.begin : span.end) += reach;
  }
  return span;
}

template <int kCapacity>
int BasicLayout<kCapacity>::fastestAxis(Side side) const {
  int fastest = -1;
  uint64_t shortest = UINT64_MAX;
  for (int a = 0; a < rank; ++a) {
    const uint64_t stride = magnitude(axes[a].stride[side]);
    if (stride != 0 && stride < shortest) {
      fastest = a;
      shortest = stride;
    }
  }
  return fastest;
}

template <int kCapacity>
BasicLayout<kCapacity> BasicLayout<kCapacity>::alone(Side side) const {
  BasicLayout only = *this;
  only.run = rowBytes(side);
  only.elements = {};
  only.address.fill(address[side]);
  for (int a = 0; a < rank; ++a) only.axes[a].stride.fill(axes[a].stride[side]);
  only.normalize(side);
  return only;
}

template <int kCapacity>
uint64_t BasicLayout<kCapacity>::alignment() const {
  uint64_t bits = 16 | run | address[kSrc] | address[kDst];
  for (int a = 0; a < rank; ++a) bits |= axes[a].stride[kSrc] | axes[a].stride[kDst];
  return bits & -bits;
}

template <int kCapacity>
bool BasicLayout<kCapacity>::transposes() const {
  const int read = fastestAxis(kSrc);
  return read >= 0 && read != fastestAxis(kDst);
}

template <int kCapacity>
bool BasicLayout<kCapacity>::splits(uint64_t unit, int rowRank) const {
  uint64_t length = rowBytes(kDst);
  for (int a = 0; a < rowRank; ++a) length *= axes[a].size;
  uint64_t bits = address[kDst] | length;
  for (int a = rowRank; a < rank; ++a) bits |= axes[a].stride[kDst];
  return bits % unit != 0;
}

template <int kCapacity>
bool BasicLayout<kCapacity>::sameShapeAs(const BasicLayout& other) const {
  return run == other.run && rank == other.rank && elements == other.elements &&
         std::equal(axes.begin(), axes.begin() + rank, other.axes.begin());
}

template <int kCapacity>
std::string BasicLayout<kCapacity>::toString() const {
  std::string text =
      converts() ? concat(rowBytes(kSrc), " to ", rowBytes(kDst), " B") : concat(run, " B");
  for (int a = 0; a < rank; ++a) {
    const auto& [size, stride] = axes[a];
    text += concat(" x ", size, " (src ", stride[kSrc], ", dst ", stride[kDst], ")");
  }
  return text;
}

template <int kCapacity>
void BasicLayout<kCapacity>::narrow(int axis, uint64_t start, uint64_t size) {
  for (const Side side : kSides) address[side] += start * axes[axis].stride[side];
  if (axis == elements.channelAxis) elements.firstChannel = elements.channelAt(start);
  axes[axis].size = size;
}

template <int kCapacity>
void BasicLayout<kCapacity>::reverse(int axis) {
  auto& [size, stride] = axes[axis];
  if (axis == elements.channelAxis) {
    elements.firstChannel = elements.channelAt(size - 1);
    elements.channelStep = -elements.channelStep;
  }
  for (const Side side : kSides) {
    address[side] += stride[side] * static_cast<int64_t>(size - 1);
    stride[side] = -stride[side];
  }
}

template <int kCapacity>
void BasicLayout<kCapacity>::normalize(Side side) {
  // The unsigned wrap sorts a broadcast axis last.
  const auto order = [side](const Axis& axis) { return uint64_t(axis.stride[side]) - 1; };
  int sorted = 0;
  int channel = -1;  // The place of the channel axis among those.
  for (int a = 0; a < rank; ++a) {
    if (axes[a].size == 1) continue;
    if (axes[a].stride[side] < 0) reverse(a);
    const Axis axis = axes[a];
    int at = sorted++;
    for (; at > 0 && order(axis) < order(axes[at - 1]); --at) axes[at] = axes[at - 1];
    axes[at] = axis;
    channel = a == elements.channelAxis ? at : channel + (at <= channel ? 1 : 0);
  }

  const auto continues = [](const Axis& inner, const Axis& outer) {
    const auto size = static_cast<int64_t>(inner.size);
    return outer.stride[kSrc] == inner.stride[kSrc] * size &&
           outer.stride[kDst] == inner.stride[kDst] * size;
  };
  rank = 0;
  elements.channelAxis = -1;
  for (int a = 0; a < sorted; ++a) {
    if (a == channel) elements.channelAxis = static_cast<int16_t>(rank);
    const bool mayMerge = a != channel && a != channel + 1;
    if (rank == 0 && !converts() && continues({run, {1, 1}}, axes[a])) {
      run *= axes[a].size;
    } else if (rank > 0 && mayMerge && continues(axes[rank - 1], axes[a])) {
      axes[rank - 1].size *= axes[a].size;
    } else {
      axes[rank++] = axes[a];
    }
  }
}

template <int kCapacity>
BasicLayout<kCapacity> BasicLayout<kCapacity>::withDense(Side side, uint64_t buffer) const {
  BasicLayout half = *this;
  const Side dense = opposite(side);
  half.address[dense] = buffer;
  uint64_t stride = rowBytes(dense);
  for (int a = 0; a < rank; ++a) {
    half.axes[a].stride[dense] = static_cast<int64_t>(stride);
    stride *= axes[a].size;
  }
  half.normalize(kDst);
  return half;
}

template <int kCapacity>
BasicLayout<kCapacity> BasicLayout<kCapacity>::withDenseBytes(Side side, uint64_t buffer) const {
  BasicLayout plain = *this;
  plain.run = rowBytes(side);
  plain.elements = {};
  return plain.withDense(side, buffer);
}

template struct BasicLayout<kMaxRank>;
template struct BasicLayout<kMaxWideRank>;

}  // namespace m3d
