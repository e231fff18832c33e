// A stand-in for libcuda.so.1, so that the CUDA backend runs without a GPU, and as on GPUs that are
// not at hand. Work is done within its call, by the kernel's own source. The environment sets what
// it reports: STAND_IN_VERSION, STAND_IN_GPUS, STAND_IN_CONCURRENT_MANAGED, STAND_IN_SAME_ADDRESS,
// STAND_IN_COMPILE_MS, STAND_IN_BAD_PTX, CUDA_FORCE_PTX_JIT.
#include "stand-in-state.h"

extern "C" {

// For the tests. The steps are "compile" and "release"; "modules" and "streams" are counted too.
void standInHold(const char* step, bool held) {
  const std::lock_guard lock(state.mutex);
  state.held.erase(step);
  if (held) state.held.insert(step);
  state.resumed.notify_all();
}
int standInCount(const char* name) { return count(name, 0); }
int standInMappings() {
  const std::lock_guard lock(state.mutex);
  return static_cast<int>(state.mappings.size());
}

Result cuInit(unsigned) { return 0; }
Result cuDriverGetVersion(int* version) {
  return give(version, setting("STAND_IN_VERSION", 12000));
}
Result cuGetErrorName(Result result, const char** name) {
  if (result == kInvalidPtx) return give(name, "CUDA_ERROR_INVALID_PTX");
  return give(name, result == kNoRoom ? "CUDA_ERROR_OUT_OF_MEMORY" : "CUDA_ERROR_UNKNOWN");
}
Result cuGetErrorString(Result result, const char** text) {
  return give(text, (new std::string(concat("the stand-in gave ", result)))->c_str());
}
Result cuDeviceGetCount(int* count) { return give(count, setting("STAND_IN_GPUS", 1)); }
Result cuDeviceGet(int* device, int ordinal) { return give(device, ordinal); }
Result cuDeviceGetName(char* name, int, int) { return std::strcpy(name, "Stand-in") == nullptr; }
Result cuDeviceTotalMem_v2(size_t* bytes, int) { return give(bytes, kTotalBytes); }
Result cuDeviceGetAttribute(int* value, int which, int) {
  if (which == kComputeMajor) return give(value, setting("STAND_IN_COMPUTE_MAJOR", 9));
  const bool isManaged = which == kConcurrentManagedAccess;
  return give(value,
              setting(isManaged ? "STAND_IN_CONCURRENT_MANAGED" : "STAND_IN_SAME_ADDRESS", 1));
}

Result cuDevicePrimaryCtxRetain(Handle* context, int device) {
  retains(device, 1);
  return give(context, device + 1);
}
Result cuDevicePrimaryCtxRelease_v2(int device) {
  reach("release");
  require(retains(device, -1) >= 0, "a release too many");
  return 0;
}
Result cuDevicePrimaryCtxGetState(int device, unsigned*, int* active) {
  return give(active, retains(device) > 0);
}
Result cuCtxPushCurrent_v2(Handle context) {
  require(retains(static_cast<int>(context) - 1) > 0, "a context used after its release");
  return give(&contexts[++depth], context);
}
Result cuCtxPopCurrent_v2(Handle* context) { return give(context, contexts[depth--]); }

Result cuThreadExchangeStreamCaptureMode(int* mode) {
  return give(mode, std::exchange(captureMode, *mode));
}
Result cuStreamIsCapturing(Handle stream, int* status) { return give(status, isCaptured(stream)); }
Result cuStreamBeginCapture_v2(Handle stream, int) {
  const std::lock_guard lock(state.mutex);
  state.isInvalidated = false;
  return give(&state.capturing, stream);
}
Result cuStreamEndCapture(Handle, Handle*) {
  const std::lock_guard lock(state.mutex);
  state.capturing = 0;
  return state.isInvalidated ? kCaptureInvalidated : 0;
}

Result cuMemGetInfo_v2(size_t* free, size_t* total) {
  const std::lock_guard lock(state.mutex);
  *free = *total = kTotalBytes;
  for (const auto& [address, mapping] : state.mappings) {
    if (mapping.owner == currentGpu()) *free -= mapping.bytes;
  }
  return 0;
}
Result cuMemAlloc_v2(Pointer* address, size_t bytes) {
  return allocate(address, bytes, currentGpu());
}
Result cuMemHostAlloc(Pointer* address, size_t bytes, unsigned) {
  return allocate(address, bytes, kHost);
}
// Without concurrent access, the host would fault on it.
Result cuMemAllocManaged(Pointer* address, size_t bytes, unsigned) {
  return setting("STAND_IN_CONCURRENT_MANAGED", 1) ? allocate(address, bytes, kHost)
                                                   : kNotSupported;
}
Result cuMemFree_v2(Pointer address) { return release(address); }
Result cuMemFreeAsync(Pointer address, Handle) { return release(address); }
Result cuMemFreeHost(Pointer address) { return release(address); }
Result cuMemHostRegister_v2(Pointer address, size_t bytes, unsigned) {
  return map(address, bytes, kHost, -1, setting("STAND_IN_SAME_ADDRESS", 1) ? 0 : kDeviceShift);
}
Result cuMemHostUnregister(Pointer address) { return release(address); }

// Only the last reserved range can be mapped.
Result cuMemAddressReserve(Pointer* address, size_t bytes, size_t, Pointer, uint64_t) {
  *address = reinterpret_cast<Pointer>(std::aligned_alloc(4096, bytes));
  state.reserved = {*address, *address + bytes};
  return 0;
}
Result cuMemCreate(Handle* memory, size_t, const void*, uint64_t) { return give(memory, 1); }
Result cuMemMap(Pointer address, size_t bytes, size_t, Handle, uint64_t) {
  return map(address, bytes, 0, -1, 0, state.reserved);
}
Result cuMemSetAccess(Pointer, size_t, const void*, size_t) { return 0; }

Result cuMemGetAddressRange_v2(Pointer* base, size_t* bytes, Pointer address) {
  const auto found = mappingAt(address);
  return found ? give(base, found->first) + give(bytes, found->second.bytes) : kInvalidValue;
}
Result cuPointerGetAttribute(void* place, int which, Pointer address) {
  const auto found = mappingAt(address);
  if (!found) return kInvalidValue;
  const auto& [bytes, owner, onDevice, reserved, file] = found->second;
  auto* wide = static_cast<uint64_t*>(place);
  auto* narrow = static_cast<int*>(place);
  if (which == kPointerOnDevice) return give(wide, onDevice + (address - found->first));
  if (which == kPointerRangeStart) return give(wide, reserved.begin);
  if (which == kPointerRangeSize) return give(wide, reserved.end - reserved.begin);
  if (which == kPointerMemoryType)
    return give(narrow, owner == kHost ? kMemoryHost : kMemoryDevice);
  return give(narrow, which == kPointerOrdinal ? owner : 0);
}

// A handle is the path at which another process finds the file. It shows whole blocks, and so
// whatever else the driver has put there.
Result cuIpcGetMemHandle(Ipc* handle, Pointer address) {
  const Mapping mapping = mappingAt(address).value().second;
  const std::string neighbours(roundUp(mapping.bytes, kBlockBytes) - mapping.bytes, 'n');
  if (pwrite(mapping.file, neighbours.data(), neighbours.size(), mapping.bytes) < 0) return kNoRoom;
  const std::string path = concat("/proc/", getpid(), "/fd/", mapping.file);
  std::ranges::copy(path, (*handle = {}).begin());
  return 0;
}
Result cuIpcOpenMemHandle_v2(Pointer* address, Ipc handle, unsigned) {
  const int file = open(reinterpret_cast<const char*>(handle.data()), O_RDWR | O_CLOEXEC);
  return mapFile(address, lseek(file, 0, SEEK_END), currentGpu(), file);
}
Result cuIpcCloseMemHandle(Pointer address) { return release(address); }

// An array is an Allocation, as on the simulated GPU, and is its own surface.
Result cuArray3DCreate_v2(Handle* handle, const ArrayDescriptor* described) {
  const auto [width, height, depth, format, channels, flags] = *described;
  const uint64_t channelBytes = format == 0x10   ? 2
                                : format == 0x20 ? 4
                                                 : 1 << (format % 8 - (format < 8));
  auto* array = new Allocation(Kind::kArray, 0, 0);
  array->array = {width, height, depth, format, channelBytes, channels, flags};
  array->arrayHandle = reinterpret_cast<uint64_t>(std::malloc(array->array.bytes()));
  return give(handle, reinterpret_cast<Handle>(array));
}
Result cuArrayDestroy(Handle handle) {
  const std::unique_ptr<Allocation> array(reinterpret_cast<Allocation*>(handle));
  std::free(reinterpret_cast<void*>(array->arrayHandle));
  return 0;
}
Result cuSurfObjectCreate(Handle* surface, const ResourceDescriptor* resource) {
  return give(surface, resource->array);
}
Result cuSurfObjectDestroy(Handle) { return 0; }

Result cuMemsetD8Async(Pointer address, uint8_t value, size_t bytes, Handle) {
  if (!reaches(address) || !reaches(address + bytes - 1)) return kIllegalAddress;
  std::memset(reinterpret_cast<void*>(address), value, bytes);
  return 0;
}
Result cuMemcpyAsync(Pointer dst, Pointer src, size_t bytes, Handle) {
  if (!reaches(dst) || !reaches(src)) return kIllegalAddress;
  std::memcpy(reinterpret_cast<void*>(dst), reinterpret_cast<void*>(src), bytes);
  return 0;
}
Result cuMemcpy3DAsync_v2(const Memcpy3D* call, Handle) {
  const Allocation linear(Kind::kDevice, 0, 0);
  PitchedCopy copy{call->extent};
  for (const Side side : kSides) {
    const CopyEnd& end = call->ends[side];
    copy.ends[side] = {&linear, end.host | end.device, end.pitch, end.height};
    if (end.array == 0 && !reaches(copy.ends[side].address)) return kIllegalAddress;
    if (end.array == 0) continue;
    copy.ends[side] = {
        reinterpret_cast<Allocation*>(end.array),
        end.xInBytes + end.y * kernel::kArrayRowStride + end.z * kernel::kArraySliceStride};
  }
  runOnCpu(copy);
  return 0;
}

// A link's state is its error log. The compiler is a library that the first link loads.
Result cuLinkCreate_v2(unsigned options, int* names, uint64_t* values, Handle* link) {
  std::atexit([] { require(count("compilers", 0) == 0, "the compiler unloaded while it ran"); });
  return give(link, values[std::find(names, names + options, kJitErrorLog) - names]);
}
Result cuLinkAddData_v2(Handle link, int, const char* ptx, size_t bytes, const char*, unsigned,
                        int*, uint64_t*) {
  require(std::strlen(ptx) + 1 == bytes && std::strstr(ptx, ".entry"), "something other than PTX");
  count("compilers", 1);
  reach("compile");
  std::this_thread::sleep_for(std::chrono::milliseconds(setting("STAND_IN_COMPILE_MS", 0)));
  count("compilers", -1);
  if (!setting("STAND_IN_BAD_PTX", 0)) return 0;
  std::strcpy(reinterpret_cast<char*>(link), "line 1: no such instruction");
  return kInvalidPtx;
}
Result cuLinkComplete(Handle, const char** cubin, size_t* bytes) {
  return give(cubin, kCubin.data()) + give(bytes, kCubin.size() + 1);
}
Result cuLinkDestroy(Handle) { return 0; }

// No fatbin has machine code for this GPU.
Result cuModuleLoadData(Handle* module, const char* image) {
  const bool isPtx = std::strstr(image, ".entry") != nullptr;
  const bool wantsPtx = setting("CUDA_FORCE_PTX_JIT", 0);
  require(wantsPtx || !isPtx, "PTX compiled under the driver's lock");
  if (wantsPtx ? !isPtx : image != kCubin) return kNoBinaryForGpu;
  count("modules", 1);
  return give(module, 1);
}
Result cuModuleUnload(Handle) { return count("modules", -1) < 0; }
Result cuModuleGetFunction(Handle* function, Handle, const char* name) {
  const std::lock_guard lock(state.mutex);
  return give(function, reinterpret_cast<Handle>(state.kernels.emplace(name).first->c_str()));
}
// As the entry points of kernels.cu.
Result cuLaunchKernel(Handle function, unsigned blocks, unsigned, unsigned, unsigned, unsigned,
                      unsigned, unsigned sharedBytes, Handle, void** arguments, void**) {
  using namespace kernel;
  const std::string_view name = reinterpret_cast<const char*>(function);
  if (name.ends_with("Many")) {
    const auto table = argument<Pointer>(arguments, 0);
    const auto& task = *reinterpret_cast<const Task*>(table);
    const auto& shape = *reinterpret_cast<const Shape*>(table + task.shapeOffset);
    const bool isItsKernel = converts(shape.mode) == (name == "convertMany");
    if (!isItsKernel || !reaches(table) || !reaches(shape, task.at)) return kIllegalAddress;
    runTableOnCpu(table, blocks, sharedBytes);
    return 0;
  }
  const auto& shape = argument<Shape>(arguments, 0);
  const auto at = argument<Addresses>(arguments, 1);
  if (!reaches(shape, at)) return kIllegalAddress;
  std::vector<Word16> shared(ceilDiv(sharedBytes, 16));
  for (uint32_t block = 0; block < blocks; ++block) {
    if (name == "copySimple") {
      Threads{}.each([&](uint32_t thread) { runSimpleThread(shape, at, block, thread); });
    } else if (name == "copyOne") {
      runBlock(shape, at, block, shared.data(), Threads{});
    } else if (name == "copyPermuted") {
      permuteTile(shape, argument<Permute>(arguments, 2), at, block, shared.data(), Threads{});
    } else {
      convertTile(shape, argument<Permute>(arguments, 2), argument<Convert>(arguments, 3), at,
                  block, shared.data(), Threads{});
    }
  }
  return 0;
}

Result cuStreamCreate(Handle* stream, unsigned) { return give(stream, newStream()); }
Result cuStreamCreateWithPriority(Handle* stream, unsigned, int) {
  return give(stream, newStream());
}
Result cuStreamDestroy_v2(Handle stream) {
  delete reinterpret_cast<uint64_t*>(stream);
  return count("streams", -1) < 0;
}
Result cuStreamGetCtx(Handle, Handle* context) { return give(context, contexts[depth]); }
Result cuStreamQuery(Handle stream) { return unsafeCall() | conflictIf(isCaptured(stream)); }
Result cuStreamSynchronize(Handle stream) { return cuStreamQuery(stream); }
Result cuStreamWaitEvent(Handle, Handle, unsigned) { return 0; }
Result cuStreamWriteValue32_v2(Handle stream, Pointer address, uint32_t value, unsigned) {
  if (!isCaptured(stream)) *reinterpret_cast<std::atomic<uint32_t>*>(address) = value;
  return 0;
}

// An event holds whether it was last recorded in a capture.
Result cuEventCreate(Handle* event, unsigned) {
  return give(event, reinterpret_cast<Handle>(new bool{}));
}
Result cuEventDestroy_v2(Handle event) {
  delete reinterpret_cast<bool*>(event);
  return 0;
}
Result cuEventRecord(Handle event, Handle stream) {
  return give(reinterpret_cast<bool*>(event), isCaptured(stream));
}
Result cuEventQuery(Handle event) {
  return unsafeCall() | conflictIf(*reinterpret_cast<bool*>(event));
}
Result cuEventElapsedTime(float* elapsed, Handle, Handle) { return give(elapsed, 0); }

#define UNSUPPORTED(name) \
  Result name() { return kNotSupported; }
UNSUPPORTED(cuMipmappedArrayCreate)
UNSUPPORTED(cuMipmappedArrayGetLevel)
UNSUPPORTED(cuMipmappedArrayDestroy)
UNSUPPORTED(cuIpcGetEventHandle)
UNSUPPORTED(cuIpcOpenEventHandle)
}
