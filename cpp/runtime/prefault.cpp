#include "runtime/prefault.h"

#include "platform/pages.h"

namespace m3d {

bool Prefault::isWorthwhile(const Memory& memory) {
  return memory.fresh && memory.size >= 2 * kHugePageBytes;
}

Prefault::Prefault(const Memory& result, uint64_t threads, HostQueue& queue, int priority,
                   Task& waiter)
    : result_{result.address, result.address + result.size},
      threads_(threads - threads / tuning::threadsPerCollectorCore()),
      queue_(queue),
      priority_(priority),
      waiter_(waiter),
      reached_(result_.begin) {
  adviseHugePages(result_.begin, result_.end);
}

bool Prefault::hasReached(uint64_t address) {
  if (job_ && job_->done()) {
    job_.reset();
    reached_ = target_;
  }
  const uint64_t stepBytes = 2 * threads_ * kHugePageBytes;
  if (!job_ && reached_ < std::min(address + stepBytes / 2, result_.end)) {
    const uint64_t first = reached_ - reached_ % kHugePageBytes;
    target_ = std::min(first + stepBytes, result_.end);
    const auto touch = [first, step = Range{reached_, target_}](uint64_t page) {
      const uint64_t start = first + page * kHugePageBytes;
      touchPages(std::max(start, step.begin), std::min(start + kHugePageBytes, step.end));
    };
    const uint64_t pages = ceilDiv(target_ - first, kHugePageBytes);
    job_.emplace(queue_, HostJob::Spec{pages, touch, {}, target_ - reached_, threads_}, priority_,
                 waiter_);
  }
  return address <= reached_;
}

}  // namespace m3d
