// The driver peer's memory, and descriptors of a cell's boxes in it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <random>
#include <utility>
#include <vector>

#include "cell.h"
#include "cuda_call.h"

inline size_t bufferBytes;
inline CUstream stream;

// A buffer of random bytes for each kind and side, made on first use.
inline CUdeviceptr linear(const std::string& kind, bool isSource) {
  static std::map<std::pair<std::string, bool>, CUdeviceptr> buffers;
  CUdeviceptr& address = buffers[{kind, isSource}];
  if (address) return address;
  if (kind == "pageable") {
    auto* words = new uint64_t[bufferBytes / 8];
    std::generate_n(words, bufferBytes / 8, std::mt19937_64(isSource));
    return address = reinterpret_cast<CUdeviceptr>(words);
  }
  if (kind == "pinned") CU(cuMemHostAlloc, reinterpret_cast<void**>(&address), bufferBytes, 0);
  if (kind == "device") CU(cuMemAlloc, &address, bufferBytes);
  if (kind == "managed") CU(cuMemAllocManaged, &address, bufferBytes, CU_MEM_ATTACH_GLOBAL);
  CU(cuMemcpyAsync, address, linear("pageable", isSource), bufferBytes, stream);
  CU(cuStreamSynchronize, stream);
  return address;
}

// One end of a descriptor.
struct Endpoint {
  CUmemorytype type;
  CUdeviceptr address;
  CUarray array;
  size_t x, y, z, pitch, height;
};

inline CUDA_MEMCPY3D describe(const Endpoint& from, const Endpoint& to, size_t width, size_t height,
                              size_t depth) {
  return {from.x,
          from.y,
          from.z,
          0,
          from.type,
          reinterpret_cast<void*>(from.address),
          from.address,
          from.array,
          nullptr,
          from.pitch,
          from.height,
          to.x,
          to.y,
          to.z,
          0,
          to.type,
          reinterpret_cast<void*>(to.address),
          to.address,
          to.array,
          nullptr,
          to.pitch,
          to.height,
          width,
          height,
          depth};
}

inline void copyNow(const CUDA_MEMCPY3D& copy) {
  CU(cuMemcpy3DAsync, &copy, stream);
  CU(cuStreamSynchronize, stream);
}

// An array has a shape of its own, so only the latest one of each side is kept.
inline CUarray arrayOf(const Side& side, size_t itemBytes) {
  static struct {
    CUarray array;
    std::pair<Triple, size_t> key;
  } latest[2];
  auto& [array, key] = latest[side.isSource];
  if (key == std::pair(side.dims, itemBytes)) return array;
  if (array) CU(cuArrayDestroy, std::exchange(array, nullptr));
  const auto [depth, height, width] = side.dims;
  const CUarray_format format = itemBytes == 1 ? CU_AD_FORMAT_UNSIGNED_INT8 : CU_AD_FORMAT_FLOAT;
  const CUDA_ARRAY3D_DESCRIPTOR shape{width, height, depth, format, 1, 0};
  CU(cuArray3DCreate, &array, &shape);
  key = {side.dims, itemBytes};
  const size_t pitch = width * itemBytes;
  copyNow(describe({CU_MEMORYTYPE_DEVICE, linear("device", true), nullptr, 0, 0, 0, pitch, height},
                   {CU_MEMORYTYPE_ARRAY, 0, array, 0, 0, 0, 0, 0}, pitch, height, depth));
  return array;
}

inline Endpoint endpoint(const Cell& cell, const Side& side, size_t box) {
  const size_t item = cell.itemBytes();
  const auto [z, y, x] = cell.originOf(side, box);
  if (side.kind == "array")
    return {CU_MEMORYTYPE_ARRAY, 0, arrayOf(side, item), x * item, y, z, 0, 0};
  const CUmemorytype type = side.kind == "device"    ? CU_MEMORYTYPE_DEVICE
                            : side.kind == "managed" ? CU_MEMORYTYPE_UNIFIED
                                                     : CU_MEMORYTYPE_HOST;
  return {
      type,        linear(side.kind, side.isSource), nullptr, x * item, y, z, side.dims[2] * item,
      side.dims[1]};
}

// The last row of the last box on one side, to be read or overwritten from the host.
struct LastRow {
  std::vector<char> bytes;
  Endpoint there, here;

  LastRow(const Cell& cell, const Side& side)
      : bytes(cell.shape[2] * cell.itemBytes()),
        there(endpoint(cell, side, cell.boxCount() - 1)),
        here{CU_MEMORYTYPE_HOST,
             reinterpret_cast<CUdeviceptr>(bytes.data()),
             nullptr,
             0,
             0,
             0,
             bytes.size(),
             1} {
    there.z += cell.shape[0] - 1;
    there.y += cell.shape[1] - 1;
  }
  void clear() { copyNow(describe(here, there, bytes.size(), 1, 1)); }
  const std::vector<char>& read() {
    copyNow(describe(there, here, bytes.size(), 1, 1));
    return bytes;
  }
};
