#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "backend/cpu/cpu_backend.h"
#include "base/clock.h"

namespace m3d {

class CpuFence : public Fence {
 public:
  // When the queue reached the fence, or the epoch until then.
  using Mark = std::shared_ptr<std::atomic<Deadline>>;

  explicit CpuFence(std::shared_ptr<CpuBackend> backend) : backend_(std::move(backend)) {}

  bool done() override;
  double millisecondsSince(Fence& earlier) override;

  Mark mark();
  Mark renew();

 private:
  std::shared_ptr<CpuBackend> backend_;
  std::mutex mutex_;
  Mark mark_;
};

class CpuQueue : public Queue {
 public:
  explicit CpuQueue(CpuBackend& backend) : backend_(backend) {}
  ~CpuQueue() override;

  void copy(const PitchedCopy& copy) override;
  void launch(const Launch& launch) override;
  void launch(const LaunchTable& table, uint64_t address) override;
  void record(Fence& fence) override;
  void wait(Fence& fence) override;
  void finish() override;
  uint64_t handle() const override { return reinterpret_cast<uint64_t>(this); }

  // For tests. A stalled queue takes work but runs none, until it is resumed or finished.
  void stall(bool stalled);

 private:
  void post(std::function<void()> task);
  void push(std::function<void()> task);  // With the mutex held.
  void serve();

  CpuBackend& backend_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> tasks_;  // The front one stays while it runs.
  bool stalled_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace m3d
