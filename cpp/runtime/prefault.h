// Faults a new result in, just ahead of the transfer that fills it. Each thread takes a huge page:
// left to the copy itself, all its threads would wait for the same one.
#pragma once

#include "geometry/layout.h"
#include "runtime/host_queue.h"

namespace m3d {

class Prefault {
 public:
  static bool isWorthwhile(const Memory& memory);

  Prefault(const Memory& result, uint64_t threads, HostQueue& queue, int priority, Task& waiter);

  // Whether the bytes below `address` are in. Until then they must not be written, since faulting
  // writes zeros. `waiter` is woken when it is worth asking again.
  bool hasReached(uint64_t address);

 private:
  const Range result_;
  const uint64_t threads_;
  HostQueue& queue_;
  const int priority_;
  Task& waiter_;
  uint64_t reached_;
  uint64_t target_ = 0;  // Of the job.
  std::optional<HostJob> job_;
};

}  // namespace m3d
