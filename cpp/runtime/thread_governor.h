#pragma once

#include <algorithm>
#include <cmath>

#include "base/clock.h"
#include "base/tuning.h"

namespace m3d {

// Limits host threads to those that the link keeps busy, since any more would only spin.
//
// Transfers start with all their threads. While any is under way, the governor measures how many
// were busy on average and grants a few more. If the host is the bottleneck all are busy, and so
// their number grows.
class ThreadGovernor {
 public:
  uint64_t grant(uint64_t wanted) { return granted_ = std::min(wanted, limit_); }

  void transferStarted() { ++transfers_; }
  void transferEnded() {
    if (--transfers_ > 0) return;
    limit_ = UINT64_MAX;
    interrupt();
  }
  // The threads are about to stand still for another reason than the link.
  void interrupt() { windowStart_ = kNever; }

  void jobEnded(uint64_t cost, Clock::duration busy, Deadline now) {
    if (windowStart_ == kNever) return startWindow(now);
    cost_ += cost;
    busy_ += busy;
    if (cost_ < tuning::governorBytes()) return;
    const double busyThreads =
        std::chrono::duration<double>(busy_) / (now - windowStart_ + Micros(1));
    const double needed = busyThreads * static_cast<double>(tuning::governorPercent()) / 100;
    // The last term pays for the driving thread, which also issues the chunks.
    limit_ = std::max(static_cast<uint64_t>(std::ceil(needed + 0.3)), ceilDiv(granted_, 2));
    startWindow(now);
  }

 private:
  void startWindow(Deadline now) {
    windowStart_ = now;
    cost_ = 0;
    busy_ = {};
  }

  uint64_t limit_ = UINT64_MAX;
  uint64_t granted_ = 1;
  uint64_t transfers_ = 0;
  Deadline windowStart_ = kNever;
  uint64_t cost_ = 0;
  Clock::duration busy_{};
};

}  // namespace m3d
