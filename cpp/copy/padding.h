// Lowers a box that reaches past the edges of its source to plain copies and fills.
//
// Each axis is cut into segments, along which the source index moves in equal steps. A segment that
// comes again in each period of the padding becomes two axes, so the number of copies does not grow
// with the distance. Every combination of segments is one copy.
#pragma once

#include "copy/copy.h"

namespace m3d {

struct Padding {
  enum class Mode : uint8_t { kConstant, kEdge, kReflect, kSymmetric, kWrap };
  // Index i of the box is index origin + i * step of the source, padded without end.
  struct Along {
    uint64_t sourceSize;
    int64_t origin;
    int64_t step;
  };

  Mode mode;
  std::array<Along, kMaxViewRank> axes;
  // If so, `value` is converted too, and channels are counted along the box, not the source.
  bool precedesConversion;
  Element value;
};

// `views` has the shape of the box, and the source at index 0 of its own axes.
void addPaddedCopy(const Views& views, const Padding& padding, Vector<Copy>& copies);

}  // namespace m3d
