// What a converting copy does to each element. Its layout says which channel an element is in.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "geometry/layout.h"
#include "kernels/element.h"

namespace m3d {

struct Conversion {
  // It compares by its bits, since the sign of a zero shows in the result.
  struct Number {
    double value = 0;

    bool operator==(Number other) const {
      return std::bit_cast<uint64_t>(value) == std::bit_cast<uint64_t>(other.value);
    }
    operator double() const { return value; }
  };
  struct Channel {
    Number scale;
    Number offset;

    bool operator==(const Channel&) const = default;
  };

  uint8_t width(Side side) const { return kernel::widthOf(dtypes[side]); }
  // Whether the arithmetic is in double rather than float.
  bool isWide() const { return std::max(dtypes[kSrc], dtypes[kDst]) > kernel::Format::kFloat32; }

  // How to decode and encode. With no arithmetic, a value must be rounded only once.
  std::array<kernel::Format, 2> formats() const {
    using enum kernel::Format;
    const auto [from, to] = dtypes;
    if (!channels.empty() || (from != kInt64 && from != kUint64)) return dtypes;
    if (to == kFloat64) return dtypes;
    if (to == from) return {kFloat64, kFloat64};
    if (to == kUint64) return {kInt64ToUint64, kFloat64};
    if (to == kInt64) return {kUint64ToInt64, kFloat64};
    return {from == kInt64 ? kInt64ToOdd : kUint64ToOdd, to};
  }

  bool operator==(const Conversion&) const = default;

  std::array<kernel::Format, 2> dtypes{};
  std::array<bool, 2> isSwapped{};  // From the machine's byte order.
  std::vector<Channel> channels;    // Empty if there is no arithmetic.
  Number low;
  Number high;
};

}  // namespace m3d
