// What a stream has handed to its queue and not yet seen finish.
#pragma once

#include <deque>

#include "runtime/completion_queue.h"
#include "runtime/host_work.h"
#include "runtime/staging.h"

namespace m3d {

struct Event {
  bool done() const { return imported ? fence->done() : retired; }

  std::shared_ptr<Backend> backend;
  std::shared_ptr<Fence> fence;  // Null if it only orders our own streams.
  std::shared_ptr<Fence> ipcFence;
  std::optional<Error>
      error;               // Why its fence could not be recorded. It orders streams all the same.
  bool imported = false;   // From another process, so only its fence can tell.
  bool joinsLegs = false;  // It orders the parts of one copy between two devices.
  bool recorded = false;
  bool retired = false;
  std::vector<std::shared_ptr<Request>> waiters;  // They settle when it retires.
};

// One entry in a stream: steps to run, an event to record or to wait for, or just a marker.
struct Job {
  std::shared_ptr<Request> request;
  const Steps* steps = nullptr;  // In the request's plan; not to be read once it has failed.
  std::shared_ptr<Event> records;
  std::shared_ptr<Event> awaits;
  bool settles = false;  // The request's last job.
};

class Submissions {
 public:
  // Work that ends at one fence.
  struct Submission {
    uint64_t operations = 0;
    bool touchesHost = false;
    Vector<std::unique_ptr<Staging::Slot>> slots;
    Vector<Job> jobs;  // Those that end here.
    std::shared_ptr<Fence> fence;
    // The second half of a staged download.
    std::unique_ptr<HostWork> unpack;
    std::shared_ptr<Request> unpackFor;
    bool continues = false;  // Its unpack is of the same step as the one before.
  };

  Submissions(Device& device, CompletionQueue& completions, std::unique_ptr<Queue> queue);

  Queue& queue() { return *queue_; }
  bool empty() const { return sealed_.empty() && open_.operations == 0 && open_.jobs.empty(); }
  bool busy() const { return operations_ > 0; }
  // The driver blocks its caller once too many launches are waiting.
  bool full() const { return operations_ >= 256; }
  bool touchHost() const { return touchingHost_ > 0; }
  bool unpacking() const { return unpacks_ > 0; }
  std::shared_ptr<Fence> oldestFence() const {
    return sealed_.empty() ? nullptr : sealed_.front().fence;
  }

  uint64_t heldBytes() const { return heldBytes_; }
  std::unique_ptr<Staging::Slot> takeSlot(uint64_t bytes, Side hostSide);
  // These add to the flight that is still open. Call addOperation before using the queue.
  void addOperation(bool touchesHost);
  void keep(std::unique_ptr<Staging::Slot> slot) { open_.slots.push_back(std::move(slot)); }
  void unpackAfter(std::unique_ptr<HostWork> work, std::shared_ptr<Request> request,
                   bool continues);
  void end(Job job) { open_.jobs.push_back(std::move(job)); }

  // The next three throw if the queue fails; call `abandon` then.
  void seal();
  // Retires what has finished, up to one unpack. True if anything moved.
  bool retire(Deadline deadline);
  // Waits for the queue and retires everything. Nothing may be left to unpack.
  void finish();
  // Waits for the queue, if it still works.
  void drain();
  // Drains the queue and fails everything in flight.
  void abandon(const Error& error);

 private:
  bool hasArrived(Submission& flight);
  bool unpackOldest(Deadline deadline);
  void land(Submission& flight);
  void landAll();

  Device& device_;
  CompletionQueue& completions_;
  std::unique_ptr<Queue> queue_;
  std::vector<std::shared_ptr<Fence>> spareFences_;
  uint64_t heldBytes_ = 0;
  uint64_t operations_ = 0;
  uint64_t touchingHost_ = 0;
  uint64_t unpacks_ = 0;
  std::deque<Submission> sealed_;
  Submission open_;
};

}  // namespace m3d
