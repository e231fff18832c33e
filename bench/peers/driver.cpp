// The driver peer: `driver BUFFER_BYTES`, then one JSON cell per line. A copy is cuMemcpy3DAsync
// and a wait for the stream, with the descriptors built before the clock starts.
#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <ctime>
#include <iostream>
#include <vector>

#include "buffers.h"

namespace {

// Each thread copies 16 bytes.
constexpr char kContiguousKernel[] = R"(
.version 7.0
.target sm_75
.address_size 64
.visible .entry copy(.param .u64 to, .param .u64 from) {
  .reg .u32 %block, %thread;
  .reg .u64 %offset, %to, %from, %low, %high;
  mov.u32 %block, %ctaid.x;
  mov.u32 %thread, %tid.x;
  mad.lo.u32 %thread, %block, 256, %thread;
  mul.wide.u32 %offset, %thread, 16;
  ld.param.u64 %to, [to];
  ld.param.u64 %from, [from];
  add.u64 %to, %to, %offset;
  add.u64 %from, %from, %offset;
  ld.global.v2.u64 {%low, %high}, [%from];
  st.global.v2.u64 [%to], {%low, %high};
  ret;
})";

struct Timing {
  double ms, cpuMs;
  bool operator<(const Timing& other) const { return ms < other.ms; }
};

template <typename Call>
Timing measure(const Cell& cell, Call call) {
  const auto once = [&] {
    const auto start = std::chrono::steady_clock::now();
    call();
    CU(cuStreamSynchronize, stream);
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
        .count();
  };
  once();
  std::vector<double> samples;
  const std::clock_t cpuBefore = std::clock();
  for (double spent = 0; spent < cell.budgetMs * (samples.size() < 3 ? 2.5 : 1) &&
                         samples.size() < 20 * cell.budgetMs;) {
    spent += samples.emplace_back(once());
  }
  const double cpuMs = 1000.0 * (std::clock() - cpuBefore) / CLOCKS_PER_SEC;
  std::sort(samples.begin(), samples.end());
  return {samples[(samples.size() - 1) / 2], cpuMs / samples.size()};
}

// cuMemcpy3DBatchAsync, or `looped` where that is faster or the driver cannot batch these copies.
Timing timeBatch([[maybe_unused]] const Cell& cell, Timing looped) {
#if CUDA_VERSION >= 13000
  const auto operand = [&](const Side& side, size_t box) {
    const Endpoint end = endpoint(cell, side, box);
    CUmemcpy3DOperand result{};
    result.type = CU_MEMCPY_OPERAND_TYPE_POINTER;
    result.op.ptr = {
        end.address + (end.z * end.height + end.y) * end.pitch + end.x, end.pitch, end.height, {}};
    return result;
  };
  const CUextent3D extent{cell.shape[2] * cell.itemBytes(), cell.shape[1], cell.shape[0]};
  std::vector<CUDA_MEMCPY3D_BATCH_OP> copies;
  for (size_t box = 0; box < cell.boxCount(); box++) {
    copies.push_back({operand(cell.src, box), operand(cell.dst, box), extent,
                      CU_MEMCPY_SRC_ACCESS_ORDER_STREAM, 0});
  }
  try {
    return std::min(looped, measure(cell, [&] {
                      CU(cuMemcpy3DBatchAsync, copies.size(), copies.data(), 0, stream);
                    }));
  } catch (const std::runtime_error& error) {
    std::cerr << error.what() << '\n';
  }
#endif
  return looped;
}

Timing timeCopies(const Cell& cell) {
  std::vector<CUDA_MEMCPY3D> copies;
  for (size_t box = 0; box < cell.boxCount(); box++) {
    copies.push_back(describe(endpoint(cell, cell.src, box), endpoint(cell, cell.dst, box),
                              cell.shape[2] * cell.itemBytes(), cell.shape[1], cell.shape[0]));
  }
  LastRow source(cell, cell.src), destination(cell, cell.dst);
  destination.clear();
  const Timing looped = measure(cell, [&] {
    for (const CUDA_MEMCPY3D& copy : copies) CU(cuMemcpy3DAsync, &copy, stream);
  });
  if (source.read() != destination.read()) throw std::runtime_error("wrong bytes in the last row");
  return cell.op == "batch" ? timeBatch(cell, looped) : looped;
}

// The link's rate from pinned memory, or on the device the faster of the driver and a plain kernel.
Timing timeFloor(const Cell& cell) {
  const auto buffer = [](const Side& side) {
    return linear(side.kind == "device" ? "device" : "pinned", side.isSource);
  };
  CUdeviceptr to = buffer(cell.dst), from = buffer(cell.src);
  const size_t bytes = cell.bytes();
  const Timing copied = measure(cell, [&] { CU(cuMemcpyAsync, to, from, bytes, stream); });
  if (cell.src.kind != cell.dst.kind) return copied;

  CUmodule module;
  CUfunction kernel;
  CU(cuModuleLoadData, &module, kContiguousKernel);
  CU(cuModuleGetFunction, &kernel, module, "copy");
  void* arguments[] = {&to, &from};
  const unsigned blocks = (bytes + 4095) / 4096;
  return std::min(copied, measure(cell, [&] {
                    CU(cuLaunchKernel, kernel, blocks, 1, 1, 256, 1, 1, 0, stream, arguments,
                       nullptr);
                  }));
}

// Zeroed memory, allocated and released.
Timing timeAllocation(const Cell& cell) {
  const size_t bytes = cell.bytes();
  if (cell.dst.kind == "pinned") {
    return measure(cell, [&] {
      void* memory;
      CU(cuMemHostAlloc, &memory, bytes, 0);
      std::fill_n(static_cast<char*>(memory), bytes, 0);
      CU(cuMemFreeHost, memory);
    });
  }
  return measure(cell, [&] {
    CUdeviceptr memory;
    CU(cuMemAlloc, &memory, bytes);
    CU(cuMemsetD8Async, memory, 0, bytes, stream);
    CU(cuStreamSynchronize, stream);
    CU(cuMemFree, memory);
  });
}

void start() {
  CUdevice device;
  CUcontext context;
  int version;
  CU(cuInit, 0);
  CU(cuDriverGetVersion, &version);
  CU(cuDeviceGet, &device, 0);
  CU(cuDevicePrimaryCtxRetain, &context, device);
  CU(cuCtxSetCurrent, context);
  CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  for (const bool isSource : {true, false}) linear("device", isSource);
  std::printf("{\"version\":\"CUDA %d.%d\"}\n", version / 1000, version % 1000 / 10);
}

void answer(const Cell& cell) {
  const auto time = cell.op == "floor"   ? timeFloor
                    : cell.op == "alloc" ? timeAllocation
                                         : timeCopies;
  const Timing timing = time(cell);
  std::printf("{\"ms\":%g,\"cpuMs\":%g}\n", timing.ms, timing.cpuMs);
}

template <typename Step>
bool reportingErrors(Step step) {
  try {
    step();
    return true;
  } catch (const std::exception& error) {
    std::printf("{\"error\":\"%s\"}\n", error.what());
    return false;
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return EXIT_FAILURE;
  bufferBytes = std::stoull(argv[1]);
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  if (!reportingErrors(start)) return EXIT_FAILURE;
  for (std::string line; std::getline(std::cin, line);)
    reportingErrors([&] { answer(Cell(line)); });
}
