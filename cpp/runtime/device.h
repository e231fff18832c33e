// One opened device: a backend, with the streams and memory of one JavaScript thread.
#pragma once

#include "backend/caching_allocator.h"
#include "runtime/stream.h"

namespace m3d {

// What it adds to DeviceState is for the JavaScript thread alone.
class Device : public DeviceState {
 public:
  Device(std::shared_ptr<Backend> backend, const DeviceOptions& options, Scheduler& scheduler);

  // Every DeviceState is a Device.
  static Device& of(const Stream& stream) { return static_cast<Device&>(stream.device()); }
  // The device whose default stream takes a batch, if any of its memory has one.
  static Device* homeOf(const Batch& batch);

  std::shared_ptr<Device> share() { return std::static_pointer_cast<Device>(shared_from_this()); }
  std::shared_ptr<Stream> createStream(std::unique_ptr<Queue> queue, int priority = 0);

  // Memory of this device, counted in `liveBytes` while it lives.
  std::shared_ptr<Memory> own(std::shared_ptr<Allocation> allocation);
  // Supplies the scratch memory that the work's commands need on `stream`.
  static void addScratch(Work& work, const Stream& stream);

  // If `allocate` runs out of memory, tries again after all that is idle has been freed.
  template <class Allocate>
  auto withRoom(Allocate allocate) {
    if (broken() != nullptr) throw Error(*broken());
    // A collection that V8 had begun already spares what was alive then, so it may take two.
    for (int collections = 0;; ++collections) {
      try {
        return allocate();
      } catch (const Error& error) {
        noteError(error);
        if (error.code != kOutOfMemory || collections == 2) throw;
      }
      makeRoom();
    }
  }

  void makeRoom();

  // Cached memory counts as free, since it is given back on demand.
  MemoryInfo memoryInfo() const;
  uint64_t liveBytes() const { return liveBytes_; }
  uint64_t pooledBytes() const;
  uint64_t queueDepth() const;

  const std::shared_ptr<CachingAllocator> allocator;
  Stream defaultStream;
  Stream privateStream;  // For the library's own work, which must not wait behind the user's.
  bool disposed = false;
  // Releases the memory of finished copies, and that which JavaScript has dropped.
  std::function<void()> collectGarbage;

 private:
  std::shared_ptr<Memory> scratch(uint64_t streamId, Kind kind, uint64_t bytes);

  Scheduler& scheduler_;
  uint64_t liveBytes_ = 0;
  uint64_t scratchBytes_ = 0;
  // The copies of one stream take turns, so those that are pending share their scratch memory.
  std::map<std::pair<uint64_t, Kind>, std::weak_ptr<Memory>> scratch_;
  size_t sweepScratchAt_ = 0;
};

}  // namespace m3d
