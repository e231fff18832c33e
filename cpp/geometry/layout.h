// The geometry of a copy, in bytes, with no regard to what kind of memory is on either side.
#pragma once

#include <array>
#include <string>

#include "base/arithmetic.h"

namespace m3d {

enum Side : uint8_t { kSrc, kDst };
inline constexpr std::array<Side, 2> kSides{kSrc, kDst};
constexpr Side opposite(Side side) { return side == kSrc ? kDst : kSrc; }
constexpr const char* nameOf(Side side) { return side == kSrc ? "src" : "dst"; }

// The size of a layout is what a batch costs, so it has room for few axes.
inline constexpr int kMaxRank = 5;
inline constexpr int kMaxViewRank = 8;
// A byte swap adds an axis for the bytes of a scalar, and one for the halves of a complex number.
inline constexpr int kMaxWideRank = kMaxViewRank + 2;

struct Axis {
  uint64_t size;
  std::array<int64_t, 2> stride;

  bool operator==(const Axis&) const = default;
};

struct Range {
  uint64_t begin;
  uint64_t end;

  bool meets(const Range& other) const { return begin < other.end && other.begin < end; }
};

// What sets the layout of a converting copy apart. Its rows are single elements, and its `run` is
// the narrower width, since that is the one to cross the link.
struct Elements {
  std::array<uint8_t, 2> width{};  // Zeros in a plain copy.
  // The axis along which the conversion's channel changes, or -1. It is never merged with another.
  int16_t channelAxis = -1;
  int32_t firstChannel = 0;
  int32_t channelStep = 0;

  // The channel at an index of that axis.
  int32_t channelAt(uint64_t index) const {
    return firstChannel + static_cast<int32_t>(index) * channelStep;
  }
  bool operator==(const Elements&) const = default;
};

// Rows of `run` bytes, contiguous on both sides, repeated along `axes` (innermost first).
template <int kCapacity>
struct BasicLayout {
  std::array<uint64_t, 2> address{};
  uint64_t run = 0;
  int rank = 0;
  Elements elements;
  std::array<Axis, kCapacity> axes;

  bool converts() const { return elements.width[kSrc] != 0; }
  uint64_t rowBytes(Side side) const { return converts() ? elements.width[side] : run; }
  uint64_t channels() const {
    return elements.channelAxis < 0 ? 1 : axes[elements.channelAxis].size;
  }

  uint64_t rows() const {
    uint64_t count = 1;
    for (int a = 0; a < rank; ++a) count *= axes[a].size;
    return count;
  }
  uint64_t bytes() const { return run * rows(); }

  Range range(Side side) const;
  // The axis with the shortest stride other than 0, or -1.
  int fastestAxis(Side side) const;
  // The bytes on one side, in the fewest axes, whatever the other side does.
  BasicLayout alone(Side side) const;
  // The widest word, up to 16 bytes, that divides every address and length.
  uint64_t alignment() const;
  // Whether the two sides differ in their fastest axis.
  bool transposes() const;
  // Whether the destination's rows start or end inside a unit of memory. A row spans `rowRank`
  // axes.
  bool splits(uint64_t unit, int rowRank) const;
  bool sameShapeAs(const BasicLayout& other) const;
  // How far each side's address is from this layout's to another's.
  std::array<int64_t, 2> stepTo(const BasicLayout& other) const {
    return {static_cast<int64_t>(other.address[kSrc] - address[kSrc]),
            static_cast<int64_t>(other.address[kDst] - address[kDst])};
  }
  // Such as "64 B x 8 (src 256, dst 64)".
  std::string toString() const;

  // Keeps `size` indices of an axis, from `start` on.
  void narrow(int axis, uint64_t start, uint64_t size);
  // Rewrites the same copy so that an axis is walked from its other end.
  void reverse(int axis);
  // Rewrites the same copy with the fewest axes, so that `side` is walked in address order.
  void normalize(Side side);
  // The half of this copy between `side` and a dense buffer that holds the rows in axis order.
  BasicLayout withDense(Side side, uint64_t buffer) const;
  // The same, but the buffer holds the bytes of `side`, which are not converted.
  BasicLayout withDenseBytes(Side side, uint64_t buffer) const;
};

using Layout = BasicLayout<kMaxRank>;
// A copy of views while it is checked. See geometry/partition.h for the way to a Layout.
using WideLayout = BasicLayout<kMaxWideRank>;

}  // namespace m3d
