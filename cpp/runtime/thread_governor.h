#pragma once

#include <algorithm>
#include <cmath>

#include "base/clock.h"
#include "base/tuning.h"

namespace m3d {

// Limits host threads to those that the link keeps busy, since any more would only spin.
//
// Transfers start with all their threads. While any is under way, the governor measures the share
// of the time in which the threads had work, and grants a little more than that share of them. If
// the host is the bottleneck they always have work, and so their number grows.
class ThreadGovernor {
 public:
  uint64_t grant(uint64_t wanted) {
    const uint64_t threads = std::min(wanted, limit_);
    mostGranted_ = std::max(mostGranted_, threads);
    return threads;
  }

  bool hasTransfers() const { return transfers_ > 0; }
  void transferStarted() { ++transfers_; }
  void transferEnded() {
    if (--transfers_ > 0) return;
    limit_ = UINT64_MAX;
    interrupt();
  }
  // The threads are about to stand still for another reason than the link.
  void interrupt() { windowStart_ = kNever; }

  bool isStarved() const { return starvedSince_ != kNever; }
  void setStarved(bool starved, Deadline now) {
    if (isStarved()) starvedTime_ += now - starvedSince_;
    starvedSince_ = starved ? now : kNever;
  }

  void jobEnded(uint64_t cost, Deadline now) {
    if (windowStart_ == kNever) return startWindow(now);
    cost_ += cost;
    if (cost_ < tuning::governorBytes() || mostGranted_ == 0) return;
    const double busy =
        1 - std::chrono::duration<double>(starvedTime_) / (now - windowStart_ + Micros(1));
    const double spare = static_cast<double>(tuning::spareThreadPercent()) / 100;
    const auto needed =
        static_cast<uint64_t>(std::ceil(busy * static_cast<double>(mostGranted_) + spare));
    limit_ = std::max(needed, needed > mostGranted_ ? limit_ : ceilDiv(mostGranted_, 2));
    startWindow(now);
  }

 private:
  void startWindow(Deadline now) {
    windowStart_ = now;
    cost_ = mostGranted_ = 0;
    starvedTime_ = {};
  }

  uint64_t limit_ = UINT64_MAX;

  uint64_t transfers_ = 0;
  Deadline windowStart_ = kNever;
  uint64_t cost_ = 0;
  uint64_t mostGranted_ = 0;
  Deadline starvedSince_ = kNever;
  Clock::duration starvedTime_{};
};

}  // namespace m3d
