// A backend's queue as the engine uses it: with reusable fences and a share of the staging area.
#pragma once

#include "runtime/device_state.h"

namespace m3d {

// Every call but `drain` throws if the backend fails, and notes a sticky error in the device.
class Lane {
 public:
  // `queue` may be null for a stream that only ever waits for events.
  Lane(DeviceState& device, std::unique_ptr<Queue> queue)
      : device(device), queue_(std::move(queue)) {}

  Queue& queue() const { return *queue_; }

  // `route` is kDirect or kKernel.
  void issue(const Copy& copy, Route route);
  // `address` is where the table has been written.
  void launch(const LaunchTable& table, uint64_t address);
  // Where to launch a table from that has been written to `staged`, in the staging area.
  uint64_t placeTable(const LaunchTable& table, uint64_t staged);
  void zero(uint64_t address, uint64_t bytes);
  void record(Fence& fence);
  void wait(Fence& fence);
  // A fence behind all that has been issued.
  std::shared_ptr<Fence> fence();
  // True for a null fence. One that has passed is taken back, and so becomes null.
  bool hasPassed(std::shared_ptr<Fence>& fence);
  void finish();
  // Waits for the queue, if it still works.
  void drain() noexcept;
  // For work that no stream tracks: if `calls` throw, nothing of theirs is left running.
  void orDrain(auto calls) {
    try {
      calls();
    } catch (const Error&) {
      drain();
      throw;
    }
  }

  DeviceState& device;
  uint64_t heldBytes = 0;  // Of the staging area.

 private:
  template <class Call>
  auto noting(Call call);
  void launch(const Copy& copy, const Layout& part);

  std::unique_ptr<Queue> queue_;
  std::vector<std::shared_ptr<Fence>> spareFences_;
  std::optional<Memory> table_;  // On the device. The queue's launches take turns with it.
};

}  // namespace m3d
