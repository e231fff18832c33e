#include "runtime/device.h"

#include <algorithm>

#include "backend/reclaimer.h"

namespace m3d {
namespace {

constexpr int kMostUrgent = INT32_MIN;

class CountedMemory : public Memory {
 public:
  // `counter` belongs to `owner`.
  CountedMemory(std::shared_ptr<Allocation> storage, std::shared_ptr<Device> owner,
                uint64_t& counter)
      : Memory(std::move(storage)), counter_(counter) {
    device = std::move(owner);
    counter_ += size;
  }
  ~CountedMemory() override { counter_ -= size; }

 private:
  uint64_t& counter_;
};

}  // namespace

Device::Device(std::shared_ptr<Backend> opened, const DeviceOptions& options, Scheduler& scheduler)
    : DeviceState(std::move(opened), options),
      allocator(CachingAllocator::create(backend)),
      defaultStream(*this, scheduler, backend->createQueue(0), 0),
      privateStream(*this, scheduler, backend->createQueue(0), kMostUrgent),
      scheduler_(scheduler) {}

Device* Device::homeOf(const Batch& batch) {
  const auto claim = [](const auto& memory) {
    if (!memory->device) return 0;
    return memory->kind() == Kind::kPinned ? 1 : 2;
  };
  const auto best = std::ranges::max_element(batch.memories, {}, claim);
  return best != batch.memories.end() ? (*best)->device.get() : nullptr;
}

std::shared_ptr<Stream> Device::createStream(std::unique_ptr<Queue> queue, int priority) {
  struct Owner {
    Owner(Device& parent, std::unique_ptr<Queue> queue, int priority)
        : device(parent.share()), stream(parent, parent.scheduler_, std::move(queue), priority) {}
    std::shared_ptr<Device> device;
    Stream stream;
  };
  const auto owner = std::make_shared<Owner>(*this, std::move(queue), priority);
  std::shared_ptr<Stream> stream(owner, &owner->stream);
  stream->self = stream;
  return stream;
}

std::shared_ptr<Memory> Device::own(std::shared_ptr<Allocation> allocation) {
  return std::make_shared<CountedMemory>(std::move(allocation), share(), liveBytes_);
}

void Device::addScratch(Work& work, const Stream& stream) {
  for (const Scratch& needed : work.commands->scratch()) {
    Device* owner = &of(stream);
    for (const auto& memory : work.batch->memories) {
      if (needed.backend == nullptr || needed.backend == owner->backend.get()) break;
      if (memory->device) owner = memory->device.get();
    }
    work.scratch.push_back(owner->scratch(stream.id, needed.standIn->kind(), needed.bytes));
  }
}

std::shared_ptr<Memory> Device::scratch(uint64_t streamId, Kind kind, uint64_t bytes) {
  if (scratch_.size() >= sweepScratchAt_) {
    std::erase_if(scratch_, [](const auto& entry) { return entry.second.expired(); });
    sweepScratchAt_ = 2 * scratch_.size() + 16;
  }
  std::weak_ptr<Memory>& shared = scratch_[{streamId, kind}];
  if (auto memory = shared.lock(); memory && memory->size >= bytes) return memory;
  // Sizes in steps of an eighth, so that a run of growing copies does not allocate for each.
  bytes = roundUp(bytes, std::max(std::bit_floor(bytes) / 8, 64 * kKiB));
  auto memory = std::make_shared<CountedMemory>(
      withRoom([&] { return allocator->allocate(kind, bytes, false); }), share(), scratchBytes_);
  shared = memory;
  return memory;
}

MemoryInfo Device::memoryInfo() const {
  MemoryInfo info = backend->memoryInfo();
  info.free += allocator->cachedBytes(Kind::kDevice);
  if (backend->ordinal() == Backend::kCpuOrdinal)
    info.free += allocator->cachedBytes(Kind::kPinned);
  info.free = std::min(info.free, info.total);
  return info;
}

uint64_t Device::pooledBytes() const {
  return options.stagingBytes + scratchBytes_ + allocator->cachedBytes();
}

uint64_t Device::queueDepth() const {
  return pendingCalls[size_t(Request::Caller::kAwaitsCopy)] +
         pendingCalls[size_t(Request::Caller::kAwaitsOthers)];
}

void Device::makeRoom() {
  if (collectGarbage) collectGarbage();
  CachingAllocator::emptyAll();
  hostReclaimer().flush();
  backend->awaitReleases();
}

}  // namespace m3d
