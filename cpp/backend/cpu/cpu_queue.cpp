#include "backend/cpu/cpu_queue.h"

#include "backend/cpu/cpu_kernels.h"

namespace m3d {

bool CpuFence::done() {
  // Fruitless polls are not counted, so that a program makes the same calls in every run.
  const bool passed = mark()->load() != Deadline{};
  if (passed) backend_->countCall();
  return passed;
}

double CpuFence::millisecondsSince(Fence& earlier) {
  backend_->countCall();
  const auto elapsed = mark()->load() - static_cast<CpuFence&>(earlier).mark()->load();
  return std::chrono::duration<double, std::milli>(elapsed).count();
}

CpuFence::Mark CpuFence::mark() {
  const std::lock_guard lock(mutex_);
  return mark_;
}

CpuFence::Mark CpuFence::renew() {
  const std::lock_guard lock(mutex_);
  return mark_ = std::make_shared<std::atomic<Deadline>>(Deadline{});
}

CpuQueue::~CpuQueue() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  if (thread_.joinable()) thread_.join();
}

void CpuQueue::copy(const PitchedCopy& copy) {
  post([copy] { runOnCpu(copy); });
}

void CpuQueue::launch(const Launch& launch) {
  post([launch] { runOnCpu(launch); });
}

void CpuQueue::launch(const LaunchTable& table, uint64_t address) {
  post([address, tasks = table.tasks(), shared = table.sharedBytes()] {
    runTableOnCpu(address, tasks, shared);
  });
}

void CpuQueue::record(Fence& fence) {
  backend_.countCall();
  const auto pass = [mark = static_cast<CpuFence&>(fence).renew()] { *mark = Clock::now(); };
  const std::lock_guard lock(mutex_);
  tasks_.empty() && !stalled_ ? pass() : push(pass);
}

void CpuQueue::wait(Fence& fence) {
  post([mark = static_cast<CpuFence&>(fence).mark()] {
    while (mark->load() == Deadline{}) std::this_thread::sleep_for(Micros(20));
  });
}

void CpuQueue::finish() {
  stall(false);
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return tasks_.empty(); });
  // Last, because a GPU that reports an error here has stopped too.
  backend_.countCall();
}

void CpuQueue::stall(bool stalled) {
  const std::lock_guard lock(mutex_);
  stalled_ = stalled;
  changed_.notify_all();
}

void CpuQueue::post(std::function<void()> task) {
  backend_.countCall();
  const std::lock_guard lock(mutex_);
  push(std::move(task));
}

void CpuQueue::push(std::function<void()> task) {
  if (!thread_.joinable()) thread_ = std::thread(&CpuQueue::serve, this);
  tasks_.push_back(std::move(task));
  changed_.notify_all();
}

void CpuQueue::serve() {
  for (std::unique_lock lock(mutex_);; tasks_.pop_front(), changed_.notify_all()) {
    changed_.wait(lock, [&] { return stopping_ || (!tasks_.empty() && !stalled_); });
    if (stopping_) return;
    const auto& task = tasks_.front();
    lock.unlock();
    task();
    lock.lock();
  }
}

}  // namespace m3d
