#include "backend/cpu/cpu_backend.h"

#include <algorithm>
#include <cstring>

#include "backend/cpu/cpu_queue.h"
#include "backend/heap.h"
#include "backend/reclaimer.h"
#include "platform/pages.h"

namespace m3d {

CpuBackend::CpuBackend(bool simulatesGpu, uint64_t memoryLimit)
    : simulatesGpu_(simulatesGpu),
      capacity_(memoryLimit != 0 ? memoryLimit : physicalMemoryBytes()) {}

MemoryInfo CpuBackend::memoryInfo() {
  countCall();
  return {capacity_ - std::min<uint64_t>(*used_, capacity_), capacity_};
}

std::shared_ptr<Allocation> CpuBackend::allocate(Kind kind, uint64_t bytes) {
  // The system would promise any amount, and kill the process once it was used.
  if (const uint64_t free = memoryInfo().free; bytes > free) {
    fail(kOutOfMemory, "", "cannot allocate ", bytes, " bytes: the CPU device has ", free, " free");
  }
  auto allocation = allocateOnHeap(kind, bytes, [used = used_, bytes] { *used -= bytes; });
  *used_ += bytes;
  allocation->isZero = !simulatesGpu_;
  if (simulatesGpu_) {
    allocation->backend = shared_from_this();
    std::memset(reinterpret_cast<void*>(allocation->address), 0xa5, std::min(bytes, kMiB));
  }
  return allocation;
}

std::shared_ptr<Allocation> CpuBackend::pin(uint64_t address, uint64_t bytes,
                                            std::shared_ptr<void> owner) {
  countCall();
  auto allocation = std::make_shared<Allocation>(Kind::kPinned, address, bytes);
  if (simulatesGpu_) allocation->backend = shared_from_this();
  allocation->release = [owner = std::move(owner)]() mutable {
    hostReclaimer().post([owner = std::move(owner)] {});
  };
  return allocation;
}

void CpuBackend::awaitReleases() { hostReclaimer().flush(); }

std::vector<std::shared_ptr<Allocation>> CpuBackend::createArray(const ArrayShape& shape,
                                                                 uint64_t levels) {
  std::vector<std::shared_ptr<Allocation>> arrays;
  for (uint64_t level = 0; level < std::max<uint64_t>(levels, 1); ++level) {
    const auto& array = arrays.emplace_back(allocate(Kind::kArray, shape.level(level).bytes()));
    array->array = shape.level(level);
    if (!simulatesGpu_) continue;
    array->arrayHandle = std::exchange(array->address, 0);
    array->surface = reinterpret_cast<uint64_t>(array.get());
  }
  return arrays;
}

std::unique_ptr<Queue> CpuBackend::createQueue(int) {
  countCall();
  return std::make_unique<CpuQueue>(*this);
}

std::shared_ptr<Fence> CpuBackend::createFence(Fence::Use use) {
  if (use == Fence::Use::kIpc) needsGpu("IPC");
  countCall();
  return std::make_shared<CpuFence>(std::static_pointer_cast<CpuBackend>(shared_from_this()));
}

void CpuBackend::countCall() {
  const uint64_t call = calls_++;
  const uint64_t failing = failingCall_;
  if (failsForGood_ && call >= failing) {
    throw Error{"CUDA_ERROR_ILLEGAL_ADDRESS", "", "a sticky failure was injected", true};
  }
  if (call == failing) fail("CUDA_ERROR_UNKNOWN", "", "a failure was injected");
}

void CpuBackend::failCall(int64_t after, bool sticky) {
  failsForGood_ = sticky;
  failingCall_ = after < 0 ? UINT64_MAX : calls_ + after;
}

}  // namespace m3d
