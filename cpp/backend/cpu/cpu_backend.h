// The CPU device.
#pragma once

#include <atomic>

#include "backend/backend.h"

namespace m3d {

// By default its memory is plain host memory, and every copy takes the host route. To simulate a
// GPU, it claims that only its queues can reach that memory: then the routes and the kernel of a
// GPU run here, on a thread per queue.
class CpuBackend : public Backend {
 public:
  // A `memoryLimit` of 0 stands for the machine's memory.
  CpuBackend(bool simulatesGpu, uint64_t memoryLimit);

  int ordinal() const override { return kCpuOrdinal; }
  std::string name() const override { return "CPU"; }
  bool zeroesNewMemory() const override { return !simulatesGpu_; }
  MemoryInfo memoryInfo() override;
  std::shared_ptr<Allocation> allocate(Kind kind, uint64_t bytes) override;
  std::shared_ptr<Allocation> pin(uint64_t address, uint64_t bytes,
                                  std::shared_ptr<void> owner) override;
  void awaitReleases() override;
  std::vector<std::shared_ptr<Allocation>> createArray(const ArrayShape& shape,
                                                       uint64_t levels) override;
  std::unique_ptr<Queue> createQueue(int priority) override;
  std::shared_ptr<Fence> createFence(Fence::Use use) override;

  // Every call of the device interface passes here, so that tests can make any one of them fail.
  void countCall();
  uint64_t calls() const { return calls_; }
  void failCall(int64_t after, bool sticky);

 private:
  const bool simulatesGpu_;
  const uint64_t capacity_;
  std::shared_ptr<std::atomic<uint64_t>> used_ = std::make_shared<std::atomic<uint64_t>>(0);
  std::atomic<uint64_t> calls_ = 0;
  std::atomic<uint64_t> failingCall_ = UINT64_MAX;
  std::atomic<bool> failsForGood_ = false;
};

}  // namespace m3d
