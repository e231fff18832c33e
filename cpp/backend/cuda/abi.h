// The little of cuda.h that we use, so that building needs no toolkit. abi_check.cpp holds it
// against the real header wherever there is one.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace m3d::cuda {

using Result = int;
using Handle = uint64_t;  // Any of the driver's opaque pointers.
using Pointer = uint64_t;

inline constexpr Result kInvalidValue = 1;
inline constexpr Result kNoDeviceFound = 100;
inline constexpr Result kNoBinaryForGpu = 209;
inline constexpr Result kNotReady = 600;
inline constexpr Result kAlreadyRegistered = 712;
inline constexpr Result kCaptureImplicit = 906;

inline constexpr int kMemoryHost = 1;
inline constexpr int kMemoryDevice = 2;
inline constexpr int kMemoryArray = 3;
inline constexpr int kMemoryUnified = 4;

inline constexpr unsigned kPortableAndMapped = 3;
inline constexpr unsigned kAttachGlobal = 1;
inline constexpr unsigned kStreamNonBlocking = 1;
inline constexpr unsigned kEventNoTiming = 2;
inline constexpr unsigned kEventInterprocess = 4;
inline constexpr unsigned kIpcLazyPeerAccess = 1;
inline constexpr Handle kStreamPerThread = 2;
inline constexpr int kCaptureRelaxed = 2;

inline constexpr int kJitErrorLog = 5;
inline constexpr int kJitErrorLogBytes = 6;
inline constexpr int kJitInputPtx = 1;

inline constexpr int kPointerMemoryType = 2;
inline constexpr int kPointerOnDevice = 3;
inline constexpr int kPointerIsManaged = 8;
inline constexpr int kPointerOrdinal = 9;
inline constexpr int kPointerRangeStart = 11;
inline constexpr int kPointerRangeSize = 12;
inline constexpr int kComputeMajor = 75;
inline constexpr int kConcurrentManagedAccess = 89;
inline constexpr int kRegistersAtHostAddress = 91;

// The source and the destination fields of CUDA_MEMCPY3D have one layout.
struct CopyEnd {
  size_t xInBytes, y, z, lod;
  int memoryType;
  Pointer host, device;
  Handle array;
  void* reserved;
  size_t pitch, height;
};

struct Memcpy3D {
  std::array<CopyEnd, 2> ends;
  std::array<uint64_t, 3> extent;
};

struct ArrayDescriptor {
  size_t width, height, depth;
  unsigned format, channels, flags;
};

struct ResourceDescriptor {
  int type;  // 0 is an array.
  Handle array;
  std::array<int, 30> reserved;
  unsigned flags;
};

using Ipc = std::array<uint8_t, 64>;

// Each symbol is named with its version: the plain name is often an older function, and headers
// move names on to newer ones.
#define M3D_DRIVER_FUNCTIONS(X)                                                                   \
  X(cuInit, unsigned)                                                                             \
  X(cuDriverGetVersion, int*)                                                                     \
  X(cuGetErrorName, Result, const char**)                                                         \
  X(cuGetErrorString, Result, const char**)                                                       \
  X(cuDeviceGetCount, int*)                                                                       \
  X(cuDeviceGet, int*, int)                                                                       \
  X(cuDeviceGetName, char*, int, int)                                                             \
  X(cuDeviceGetAttribute, int*, int, int)                                                         \
  X(cuDeviceTotalMem_v2, size_t*, int)                                                            \
  X(cuDevicePrimaryCtxRetain, Handle*, int)                                                       \
  X(cuDevicePrimaryCtxRelease_v2, int)                                                            \
  X(cuCtxPushCurrent_v2, Handle)                                                                  \
  X(cuCtxPopCurrent_v2, Handle*)                                                                  \
  X(cuThreadExchangeStreamCaptureMode, int*)                                                      \
  X(cuLinkCreate_v2, unsigned, int*, uint64_t*, Handle*)                                          \
  X(cuLinkAddData_v2, Handle, int, const void*, size_t, const char*, unsigned, int*, uint64_t*)   \
  X(cuLinkComplete, Handle, const char**, size_t*)                                                \
  X(cuLinkDestroy, Handle)                                                                        \
  X(cuModuleLoadData, Handle*, const void*)                                                       \
  X(cuModuleUnload, Handle)                                                                       \
  X(cuModuleGetFunction, Handle*, Handle, const char*)                                            \
  X(cuLaunchKernel, Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    Handle, void**, void**)                                                                       \
  X(cuMemGetInfo_v2, uint64_t*, uint64_t*)                                                        \
  X(cuMemAlloc_v2, Pointer*, size_t)                                                              \
  X(cuMemAllocManaged, Pointer*, size_t, unsigned)                                                \
  X(cuMemFree_v2, Pointer)                                                                        \
  X(cuMemFreeAsync, Pointer, Handle)                                                              \
  X(cuMemHostAlloc, Pointer*, size_t, unsigned)                                                   \
  X(cuMemFreeHost, Pointer)                                                                       \
  X(cuMemHostRegister_v2, Pointer, size_t, unsigned)                                              \
  X(cuMemHostUnregister, Pointer)                                                                 \
  X(cuMemGetAddressRange_v2, Pointer*, size_t*, Pointer)                                          \
  X(cuPointerGetAttribute, void*, int, Pointer)                                                   \
  X(cuArray3DCreate_v2, Handle*, const ArrayDescriptor*)                                          \
  X(cuArrayDestroy, Handle)                                                                       \
  X(cuMipmappedArrayCreate, Handle*, const ArrayDescriptor*, unsigned)                            \
  X(cuMipmappedArrayGetLevel, Handle*, Handle, unsigned)                                          \
  X(cuMipmappedArrayDestroy, Handle)                                                              \
  X(cuSurfObjectCreate, Handle*, const ResourceDescriptor*)                                       \
  X(cuSurfObjectDestroy, Handle)                                                                  \
  X(cuMemsetD8Async, Pointer, uint8_t, size_t, Handle)                                            \
  X(cuMemcpyAsync, Pointer, Pointer, size_t, Handle)                                              \
  X(cuMemcpy3DAsync_v2, const Memcpy3D*, Handle)                                                  \
  X(cuStreamCreateWithPriority, Handle*, unsigned, int)                                           \
  X(cuStreamDestroy_v2, Handle)                                                                   \
  X(cuStreamGetCtx, Handle, Handle*)                                                              \
  X(cuStreamIsCapturing, Handle, int*)                                                            \
  X(cuStreamQuery, Handle)                                                                        \
  X(cuStreamSynchronize, Handle)                                                                  \
  X(cuStreamWaitEvent, Handle, Handle, unsigned)                                                  \
  X(cuStreamWriteValue32_v2, Handle, Pointer, uint32_t, unsigned)                                 \
  X(cuEventCreate, Handle*, unsigned)                                                             \
  X(cuEventDestroy_v2, Handle)                                                                    \
  X(cuEventRecord, Handle, Handle)                                                                \
  X(cuEventQuery, Handle)                                                                         \
  X(cuEventElapsedTime, float*, Handle, Handle)                                                   \
  X(cuIpcGetMemHandle, Ipc*, Pointer)                                                             \
  X(cuIpcOpenMemHandle_v2, Pointer*, Ipc, unsigned)                                               \
  X(cuIpcCloseMemHandle, Pointer)                                                                 \
  X(cuIpcGetEventHandle, Ipc*, Handle)                                                            \
  X(cuIpcOpenEventHandle, Handle*, Ipc)

}  // namespace m3d::cuda
