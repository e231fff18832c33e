#pragma once

#include "backend/backend.h"
#include "backend/cuda/driver.h"

namespace m3d::cuda {

// Pinned words that streams write their tickets to. Threads may share them.
struct CompletionFlags {
  std::atomic<uint32_t> lastTicket = 0;
  alignas(64) std::array<std::atomic<uint32_t>, 256> words{};
};

// A GPU's primary context, with our kernels loaded.
struct Context {
  Handle handle = 0;
  Handle copySimple = 0;
  Handle copyOne = 0;
  Handle copyPermuted = 0;
  Handle copyMany = 0;
  Handle convertOne = 0;
  Handle convertMany = 0;
  CompletionFlags* flags =
      nullptr;  // Null where only the driver can tell that a stream has finished.
};

class CudaFence : public Fence {
 public:
  CudaFence(Handle context, Handle event) : context(context), event(event) {}
  ~CudaFence() override;

  bool done() override;
  double millisecondsSince(Fence& earlier) override;
  IpcHandle exportIpc() override;

  const Handle context;
  const Handle event;
};

class CudaQueue : public Queue {
 public:
  CudaQueue(const Context& context, Handle stream, std::function<void()> release)
      : context_(context), stream_(stream), release_(std::move(release)) {}
  ~CudaQueue() override { release_(); }

  void copy(const PitchedCopy& copy) override;
  void launch(const Launch& launch) override;
  void launch(const LaunchTable& table, uint64_t address) override;
  void record(Fence& fence) override;
  void wait(Fence& fence) override;
  void finish() override;
  uint64_t handle() const override { return stream_; }

  bool isCapturing() override;

 private:
  bool finishesSoon();
  void launch(Handle function, uint32_t blocks, uint32_t sharedBytes,
              std::array<const void*, 4> arguments);

  Context context_;
  Handle stream_;
  std::function<void()> release_;
};

}  // namespace m3d::cuda
