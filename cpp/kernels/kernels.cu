// The GPU's entry points for kernel.h and convert.h. `npm run ptx` compiles them to kernels.ptx.
#include "kernels/convert.h"
#include "kernels/kernel.h"

namespace m3d::kernel {

// The surface functions know CUDA's vector types only.
template <class Word>
struct Texel {
  using Type = Word;
};
template <>
struct Texel<uint64_t> {
  using Type = unsigned long long;
};
template <>
struct Texel<Word16> {
  using Type = ulonglong2;
};

template <class Word>
M3D_KERNEL Word loadSurface(Access access, uint64_t surface, Coordinates at) {
  typename Texel<Word>::Type texel;
  if (access == Access::kSurface3D) {
    surf3Dread(&texel, surface, at.x, at.y, at.z);
  } else if (access == Access::kSurface2DLayered) {
    surf2DLayeredread(&texel, surface, at.x, at.y, at.z);
  } else if (access == Access::kSurface2D) {
    surf2Dread(&texel, surface, at.x, at.y);
  } else if (access == Access::kSurface1DLayered) {
    surf1DLayeredread(&texel, surface, at.x, at.z);
  } else {
    surf1Dread(&texel, surface, at.x);
  }
  return reinterpret_cast<Word&>(texel);
}

template <class Word>
M3D_KERNEL void storeSurface(Access access, uint64_t surface, Coordinates at, Word word) {
  const auto texel = reinterpret_cast<typename Texel<Word>::Type&>(word);
  if (access == Access::kSurface3D) {
    surf3Dwrite(texel, surface, at.x, at.y, at.z);
  } else if (access == Access::kSurface2DLayered) {
    surf2DLayeredwrite(texel, surface, at.x, at.y, at.z);
  } else if (access == Access::kSurface2D) {
    surf2Dwrite(texel, surface, at.x, at.y);
  } else if (access == Access::kSurface1DLayered) {
    surf1DLayeredwrite(texel, surface, at.x, at.z);
  } else {
    surf1Dwrite(texel, surface, at.x);
  }
}

template <class Word>
M3D_KERNEL Word loadCoveringWord(uint64_t address) {
  return wordAt<Word>(address);
}

struct Threads {
  template <class Body>
  M3D_KERNEL void each(Body body) const {
    body(threadIdx.x);
  }
  M3D_KERNEL void barrier() const { __syncthreads(); }
};

extern __shared__ Word16 shared[];

extern "C" __global__ void __launch_bounds__(kThreads)
    copySimple(const __grid_constant__ Shape shape, Addresses at) {
  runSimpleThread(shape, at, blockIdx.x, threadIdx.x);
}

extern "C" __global__ void __launch_bounds__(kThreads, 4)
    copyOne(const __grid_constant__ Shape shape, Addresses at) {
  runBlock(shape, at, blockIdx.x, shared, Threads{});
}

extern "C" __global__ void __launch_bounds__(kThreads, 5)
    copyPermuted(const __grid_constant__ Shape shape, Addresses at,
                 const __grid_constant__ Permute permute) {
  permuteTile(shape, permute, at, blockIdx.x, shared, Threads{});
}

// A table may be in host memory, so each block reads its part just once.
template <class Part>
M3D_KERNEL void fetch(Part& to, const Task* table, uint32_t offset, uint32_t bytes = sizeof(Part)) {
  if (threadIdx.x < bytes / 8) {
    reinterpret_cast<uint64_t*>(&to)[threadIdx.x] =
        reinterpret_cast<const uint64_t*>(table)[offset / 8 + threadIdx.x];
  }
  __syncthreads();
}

extern "C" __global__ void __launch_bounds__(kThreads, 4) copyMany(const Task* table) {
  __shared__ Task task;
  __shared__ Shape shape;
  __shared__ Permute permute;
  fetch(task, table, blockIdx.x * sizeof(Task));
  fetch(shape, table, task.shapeOffset);
  if (shape.mode == Mode::kPermute) fetch(permute, table, task.shapeOffset + sizeof(Shape));
  runTask(task, shape, permute, shared, Threads{});
}

extern "C" __global__ void __launch_bounds__(kThreads, 4)
    convertOne(const __grid_constant__ Shape shape, Addresses at,
               const __grid_constant__ Permute permute, const __grid_constant__ Convert convert) {
  convertTile(shape, permute, convert, at, blockIdx.x, shared, Threads{});
}

extern "C" __global__ void __launch_bounds__(kThreads, 4) convertMany(const Task* table) {
  __shared__ Task task;
  __shared__ struct {
    Shape shape;
    Permute permute;
    Convert convert;
  } entry;
  constexpr uint32_t kHeaderBytes = sizeof(Shape) + sizeof(Permute) + kConvertHeaderBytes;
  static_assert(kHeaderBytes <= 8 * kThreads && sizeof(Convert::channels) <= 8 * kThreads);
  fetch(task, table, blockIdx.x * sizeof(Task));
  fetch(entry, table, task.shapeOffset, kHeaderBytes);
  fetch(entry.convert.channels, table, task.shapeOffset + kHeaderBytes,
        entry.convert.channelCount * sizeof(Convert::Channel));
  convertTask(task, entry.shape, entry.permute, entry.convert, shared, Threads{});
}

}  // namespace m3d::kernel
