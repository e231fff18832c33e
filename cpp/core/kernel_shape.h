// The arguments of the copy kernel in kernel.h.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define M3D_KERNEL __device__ __forceinline__
#else
#define M3D_KERNEL inline
#endif

namespace m3d::kernel {

constexpr uint32_t kThreads = 256;
constexpr uint32_t kItemsPerThread = 4;
constexpr uint32_t kItemsPerBlock = kThreads * kItemsPerThread;
constexpr uint32_t kTileShift = 12;
constexpr uint32_t kTileItems = 1U << kTileShift;
constexpr uint32_t kTileStepsShift = 4;
static_assert(kThreads << kTileStepsShift == kTileItems);
// Padded so that a column of the tile lies across the banks of shared memory.
constexpr uint32_t kTilePadBytes = 4;
constexpr uint32_t kMaxAxes = 6;
constexpr uint32_t kWideRank = 3;
constexpr uint32_t kPackedLineBytes = 128;

// An opaque array's "address" packs its coordinates, so that it has strides like any memory.
constexpr uint64_t kArrayRowStride = uint64_t{1} << 24;
constexpr uint64_t kArraySliceStride = uint64_t{1} << 44;

struct Coordinates {
  M3D_KERNEL explicit Coordinates(uint64_t address)
      : x(static_cast<int>(address % kArrayRowStride)),
        y(static_cast<int>(address % kArraySliceStride / kArrayRowStride)),
        z(static_cast<int>(address / kArraySliceStride)) {}
  int x, y, z;
};

enum class Mode : uint8_t { kWords, kRealign, kPack, kTiles, kGatheredTiles };
enum class Access : uint8_t {
  kLinear,
  kPattern,
  kSurface1D,
  kSurface2D,
  kSurface3D,
  kSurface1DLayered,
  kSurface2DLayered,
};

struct Addresses {
  uint64_t src;
  uint64_t dst;
};

struct Axis {
  uint32_t size;
  // Division by `size` as a multiplication, exact below 2^31.
  uint32_t magic;
  uint32_t shift;
  int64_t srcStride;
  int64_t dstStride;
};

// Everything about a copy but its two addresses.
struct Shape {
  Mode mode;
  Access srcAccess;
  Access dstAccess;
  uint8_t wordBytes;
  uint16_t rank;
  bool fetchesEdges;   // Of realigned rows.
  uint32_t items;      // For tiles, the number of tiles.
  uint32_t run;        // The bytes of a row; when packing, of the whole destination.
  uint64_t srcObject;  // The fill pattern or a surface.
  uint64_t dstObject;
  Axis axes[kMaxAxes];
  // Tiles only: the two axes that a tile spans. Their `shift` is log2 of the tile's side, and
  // axes[0] and axes[1] count tiles along them.
  Axis dstFastest;
  Axis srcFastest;
  int64_t elementStride;  // In the source, between the elements of a gathered word.
};

// The work of one block of a batch: blocks `first` to `last` - 1 of a shape.
struct Task {
  Addresses at;
  uint32_t shapeOffset;  // From the start of the table.
  uint16_t first;
  uint16_t last;
};

}  // namespace m3d::kernel
