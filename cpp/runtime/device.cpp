#include "runtime/device.h"

#include <bit>

#include "backend/heap.h"
#include "backend/reclaimer.h"

namespace m3d {
namespace {

constexpr uint64_t kMaxKeptScratchBytes = 32 * kMiB;

class OwnedMemory : public Memory {
 public:
  OwnedMemory(std::shared_ptr<Allocation> storage, std::shared_ptr<Device> owner)
      : Memory(std::move(storage)) {
    device = std::move(owner);
    device->stats.liveBytes += size;
  }
  ~OwnedMemory() override { device->stats.liveBytes -= size; }
};

}  // namespace

Device::Device(std::shared_ptr<Backend> backend, const DeviceOptions& options,
               CompletionQueue& completions)
    : options(options),
      backend_(std::move(backend)),
      completions_(completions),
      staging_(backend_->allocate(Kind::kPinned, options.stagingBytes)),
      defaultStream_(*this, completions, backend_->createQueue(0)),
      privateStream_(*this, completions, backend_->createQueue(0)) {}

std::shared_ptr<Stream> Device::createStream(std::unique_ptr<Queue> queue) {
  struct Owner {
    Owner(Device& parent, CompletionQueue& completions, std::unique_ptr<Queue> queue)
        : device(parent.shared_from_this()), stream(parent, completions, std::move(queue)) {}
    std::shared_ptr<Device> device;
    Stream stream;
  };
  const auto owner = std::make_shared<Owner>(*this, completions_, std::move(queue));
  std::shared_ptr<Stream> stream(owner, &owner->stream);
  stream->self = stream;
  return stream;
}

std::shared_ptr<Memory> Device::own(std::shared_ptr<Allocation> allocation) {
  return std::make_shared<OwnedMemory>(std::move(allocation), shared_from_this());
}

std::shared_ptr<Memory> Device::scratch(const Stream& user, Kind kind, uint64_t bytes) {
  std::erase_if(scratch_, [](const Scratch& entry) { return entry.memory.expired(); });
  for (const Scratch& entry : scratch_) {
    auto memory = entry.memory.lock();
    if (entry.user == user.id && entry.kind == kind && memory->size >= bytes) return memory;
  }
  // Sizes in steps of an eighth, so that a batch of growing copies does not allocate for each.
  bytes = roundUp(bytes, std::max(std::bit_floor(bytes) / 8, 64 * kKiB));
  auto memory = std::make_shared<Memory>(withRoom([&] {
    return kind == Kind::kPageable ? allocateOnHeap(kind, bytes) : backend_->allocate(kind, bytes);
  }));
  scratch_.push_back({user.id, kind, memory});
  if (bytes <= kMaxKeptScratchBytes) keptScratch_ = memory;
  return memory;
}

std::shared_ptr<Allocation> Device::allocateIfRoom(uint64_t bytes) {
  try {
    return backend_->allocate(Kind::kDevice, bytes);
  } catch (const Error& error) {
    if (error.code == kOutOfMemory) return nullptr;
    throw;
  }
}

uint64_t Device::pooledBytes() const {
  return options.stagingBytes + (keptScratch_ ? keptScratch_->size : 0);
}

void Device::makeRoom() {
  keptScratch_.reset();
  if (collectGarbage) collectGarbage();
  awaitReleases();
}

}  // namespace m3d
