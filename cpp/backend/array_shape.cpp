#include "backend/array_shape.h"

#include <algorithm>
#include <bit>

#include "base/error.h"

namespace m3d {
namespace {

// The surface and texture limits of every GPU since Pascal. They hold on the CPU device too, so
// that a program tried there also runs on a GPU.
std::array<uint64_t, 3> limitsOf(const ArrayShape& shape, bool mipmapped) {
  if (shape.hasLayers()) return {32768, 32768, 2048};
  if (shape.depth > 0) return {16384, 16384, 16384};
  if (mipmapped || (shape.flags & ArrayShape::kGather) != 0) return {32768, 32768, 0};
  return {131072, 65536, 0};
}

void checkCubemap(const ArrayShape& shape) {
  if (shape.height != shape.width) {
    fail(kInvalidArgument, "Height", "Height is ", shape.height, ", but a cubemap's faces are ",
         "square and Width is ", shape.width);
  }
  const bool layered = (shape.flags & ArrayShape::kLayered) != 0;
  if (layered ? shape.depth % 6 != 0 : shape.depth != 6) {
    fail(kInvalidArgument, "Depth", "Depth is ", shape.depth,
         ", but a cubemap needs 6, or a multiple of 6 if it is layered");
  }
}

}  // namespace

std::array<uint64_t, 3> ArrayShape::extent() const {
  return {width * elementBytes(), std::max<uint64_t>(height, 1), std::max<uint64_t>(depth, 1)};
}

uint64_t ArrayShape::bytes() const {
  const auto [row, rows, slices] = extent();
  return row * rows * slices;
}

kernel::Access ArrayShape::access() const {
  using enum kernel::Access;
  if (hasLayers()) return height == 0 ? kSurface1DLayered : kSurface2DLayered;
  if (depth > 0) return kSurface3D;
  return height > 0 ? kSurface2D : kSurface1D;
}

ArrayShape ArrayShape::level(uint64_t index) const {
  const auto shrink = [index](uint64_t size) {
    return size == 0 ? 0 : std::max<uint64_t>(size >> index, 1);
  };
  ArrayShape smaller = *this;
  smaller.width = shrink(width);
  smaller.height = shrink(height);
  if (!hasLayers()) smaller.depth = shrink(depth);
  return smaller;
}

void ArrayShape::check(uint64_t levels) const {
  if (channels != 1 && channels != 2 && channels != 4) {
    fail(kInvalidArgument, "NumChannels", "NumChannels is ", channels, ", but must be 1, 2 or 4");
  }
  if (flags > (kLayered | kSurface | kCubemap | kGather)) {
    fail(kInvalidArgument, "Flags", "Flags is ", flags,
         ", but only the bits of ArrayFlags are known");
  }
  if ((flags & kGather) != 0 && (height == 0 || depth > 0)) {
    fail(kInvalidArgument, "Flags", "Flags has TEXTURE_GATHER, which is for 2D arrays only");
  }
  if (width == 0) fail(kInvalidArgument, "Width", "Width is 0, but must be at least 1");
  if (hasLayers() && depth == 0) {
    fail(kInvalidArgument, "Depth", "Depth is 0, but it counts the layers of this array");
  }
  if (!hasLayers() && height == 0 && depth > 0) {
    fail(kInvalidArgument, "Height", "Height is 0 with a Depth of ", depth,
         "; give a Height, or set the LAYERED flag");
  }
  if ((flags & kCubemap) != 0) checkCubemap(*this);

  const std::array names{"Width", "Height", "Depth"};
  const std::array sizes{width, height, depth};
  const auto limits = limitsOf(*this, levels > 0);
  for (int a = 0; a < 3; ++a) {
    if (sizes[a] > limits[a]) {
      fail(kInvalidArgument, names[a], names[a], " is ", sizes[a], ", but the limit for this kind ",
           "of array is ", limits[a]);
    }
  }
  const uint64_t mostLevels = std::bit_width(std::max({width, height, hasLayers() ? 0 : depth}));
  if (levels > mostLevels) {
    fail(kInvalidArgument, "levels", "levels is ", levels, ", but this array has at most ",
         mostLevels);
  }
}

}  // namespace m3d
