// Runs the streams of one JavaScript thread, which alone calls it. docs/architecture.md follows a
// copy through it.
//
// One lock guards the scheduler and all the streams. No thread holds it while it waits for a
// device or copies more than a few pages, except to drain a queue that has failed.
#pragma once

#include <unordered_map>

#include "runtime/device.h"
#include "runtime/drivers.h"
#include "runtime/implicit_order.h"

namespace m3d {

class Engine {
 public:
  // `wakeLoop` is called from any thread, when a sleeping event loop should call `pump`.
  Engine(bool hasSpareCore, std::function<void()> wakeLoop)
      : drivers_(scheduler_, hasSpareCore, std::move(wakeLoop)) {}
  ~Engine() { shutDown(); }

  std::shared_ptr<Device> openDevice(std::shared_ptr<Backend> backend,
                                     const DeviceOptions& options);

  // These return the id under which `pump` will report the outcome.
  uint64_t submit(Work work, Stream& stream, bool cancellable);
  // For work that cannot run. Like any failure, it fails the copies that depend on it.
  uint64_t submitFailed(Work work, Stream& stream, const Error& error);
  uint64_t synchronize(Stream& stream);
  uint64_t synchronize(Device& device, const std::shared_ptr<Event>& event);
  // Waits for the jobs of `host` too, if that is not null.
  uint64_t synchronize(Device& device, Device* host);
  void abort(uint64_t id);

  // Does nothing and returns false unless the batch is one operation on an idle queue, or one tiny
  // copy on the host. That needs no commands and no request, which would cost a small copy a tenth
  // of its time.
  bool runAlone(const Batch& batch, Stream& stream, std::optional<Route> forced);
  void run(Work work, Stream& stream);
  // Zeroes new memory. For linear device memory it only sets `Allocation::zeroing`.
  void zero(const std::shared_ptr<Memory>& memory);
  // For the library's own work, whose outcome nobody awaits.
  std::shared_ptr<const Request> runInBackground(Work work, Stream& stream);
  bool hasSucceeded(const Request& request);

  std::shared_ptr<Event> record(Stream& stream);
  void wait(Stream& stream, std::shared_ptr<Event> event);
  void expose(Stream& stream);
  // A loop that polls an event gives the event loop no turn, so this moves the work on.
  bool isDone(const Event& event);
  // Throws if the event could not be recorded.
  void awaitRecording(const Event& event);
  // For tests: completes an event that no stream records.
  void signal(Event& event);

  // One turn of the event loop. Calls `report` for outcomes until that returns false.
  Drivers::Loop pump(const std::function<bool(Outcome)>& report);
  // Releases the memory of the requests that have finished.
  void reap();
  // Stops every thread that touches this engine's memory, and drops all work. It may be repeated.
  void shutDown();

 private:
  using Lock = Drivers::Lock;

  void checkRoom(const Stream& stream) const;
  bool enqueue(Lock& lock, const std::shared_ptr<Request>& request, Stream& stream);
  void order(Stream& earlier, Stream& later);
  bool start(Lock& lock, Stream& stream);
  void driveUntil(Lock& lock, const Stream& stream, const std::function<bool()>& done);
  void push(Lock& lock, Stream& stream, Job job);
  void forgetOldFailures();

  Scheduler scheduler_;
  ImplicitOrder implicitOrder_;
  std::unordered_map<uint64_t, std::shared_ptr<Request>> cancellable_;
  uint64_t sweepFailuresAt_ = 0;
  Drivers drivers_;
};

}  // namespace m3d
