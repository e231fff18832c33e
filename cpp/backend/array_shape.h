#pragma once

#include <array>
#include <cstdint>

#include "kernels/shape.h"

namespace m3d {

// CUDA_ARRAY3D_DESCRIPTOR, with the size of one channel worked out.
struct ArrayShape {
  static constexpr uint32_t kLayered = 1;
  static constexpr uint32_t kSurface = 2;
  static constexpr uint32_t kCubemap = 4;
  static constexpr uint32_t kGather = 8;

  uint64_t width = 0;
  uint64_t height = 0;
  uint64_t depth = 0;
  uint64_t format = 0;
  uint64_t channelBytes = 0;
  uint64_t channels = 0;
  uint64_t flags = 0;

  uint64_t elementBytes() const { return channelBytes * channels; }
  bool hasLayers() const { return (flags & (kLayered | kCubemap)) != 0; }
  // Bytes in a row, rows in a slice, slices.
  std::array<uint64_t, 3> extent() const;
  uint64_t bytes() const;
  kernel::Access access() const;
  ArrayShape level(uint64_t index) const;

  // `levels` is 0 for an array without mipmaps.
  void check(uint64_t levels) const;
};

}  // namespace m3d
