// One opened device: a backend, with the staging area and default stream of one JavaScript thread.
#pragma once

#include "runtime/stream.h"

namespace m3d {

inline constexpr uint64_t kDefaultQueueDepth = 131072;

struct DeviceOptions {
  uint64_t stagingBytes;
  uint64_t threads;
  uint64_t maxQueueDepth;
};

struct DeviceStats {
  uint64_t liveBytes = 0;
  uint64_t queueDepth = 0;
  std::array<uint64_t, kRouteNames.size()> bytesByRoute{};
};

class Device : public std::enable_shared_from_this<Device> {
 public:
  Device(std::shared_ptr<Backend> backend, const DeviceOptions& options,
         CompletionQueue& completions);

  Backend& backend() const { return *backend_; }
  Staging& staging() { return staging_; }
  Stream& defaultStream() { return defaultStream_; }
  // For work that must not wait behind the user's.
  Stream& privateStream() { return privateStream_; }
  std::shared_ptr<Stream> createStream(std::unique_ptr<Queue> queue);

  // Memory of this device, counted in its statistics while it lives.
  std::shared_ptr<Memory> own(std::shared_ptr<Allocation> allocation);
  // A buffer in the middle of a copy. Copies on one stream take turns, so they share one.
  std::shared_ptr<Memory> scratch(const Stream& user, Kind kind, uint64_t bytes);
  // Device memory that only saves time, and so is null if there is no room for it.
  std::shared_ptr<Allocation> allocateIfRoom(uint64_t bytes);
  uint64_t pooledBytes() const;

  // If `allocate` runs out of memory, tries once more after all that is idle has been freed.
  template <class Allocate>
  auto withRoom(Allocate allocate) {
    if (broken) throw Error(*broken);
    try {
      return allocate();
    } catch (const Error& error) {
      if (error.sticky) broken = error;
      if (error.code != kOutOfMemory) throw;
    }
    makeRoom();
    return allocate();
  }

  const DeviceOptions options;
  DeviceStats stats;
  bool disposed = false;
  std::optional<Error> broken;  // Set for good by a sticky error.
  // Releases memory that JavaScript has dropped.
  std::function<void()> collectGarbage;

 private:
  struct Scratch {
    uint64_t user;
    Kind kind;
    std::weak_ptr<Memory> memory;
  };

  void makeRoom();

  std::shared_ptr<Backend> backend_;
  CompletionQueue& completions_;
  Staging staging_;
  Stream defaultStream_;
  Stream privateStream_;
  std::vector<Scratch> scratch_;
  std::shared_ptr<Memory> keptScratch_;
};

}  // namespace m3d
