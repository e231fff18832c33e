// A stream's wait for staging slots, in one area or in two at once.
#pragma once

#include "runtime/lane.h"

namespace m3d {

// It has the same place in both lines, so two claims can never each be ahead of the other.
class SlotClaim {
 public:
  // `waiter` is woken when the claim's turn may have come.
  SlotClaim(int priority, Task& waiter) : priority_(priority), waiter_(waiter) {}
  SlotClaim(const SlotClaim&) = delete;
  ~SlotClaim() { withdraw(); }

  // Whether each lane that is not null may take a slot of up to `bytes` now. If not, the claim has
  // joined their lines, unless a lane must first get back slots of its own.
  bool isGranted(std::array<Lane*, 2> lanes, uint64_t bytes,
                 Staging::Delay delay = Staging::Delay::kNone) {
    static std::atomic<uint64_t> arrivals = 0;
    const Staging::Need need{{priority_, place_ ? place_->second : ++arrivals}, bytes, delay};
    Staging::Answer worst = Staging::Answer::kGranted;
    for (const Lane* lane : lanes) {
      if (lane != nullptr) worst = std::max(worst, lane->device.staging.ask(need, lane->heldBytes));
    }
    if (worst != Staging::Answer::kWaitInLine) {
      withdraw();
      return worst == Staging::Answer::kGranted;
    }
    place_ = need.place;
    lanes_ = lanes;
    for (Lane* lane : lanes) {
      if (lane != nullptr) lane->device.staging.joinLine(need, waiter_);
    }
    return false;
  }

  void withdraw() {
    if (!place_) return;
    for (Lane* lane : lanes_) {
      if (lane != nullptr) lane->device.staging.leaveLine(*place_);
    }
    place_.reset();
  }

 private:
  const int priority_;
  Task& waiter_;
  std::optional<Staging::Place> place_;
  std::array<Lane*, 2> lanes_{};
};

}  // namespace m3d
