// What a stream has handed to devices and host threads, and not yet seen end. They retire in order.
#pragma once

#include "runtime/scheduler.h"
#include "runtime/transfer.h"

namespace m3d {

class Submissions {
 public:
  bool busy() const { return operations_ > 0; }
  // The driver blocks its caller once too many launches are waiting.
  bool full() const { return operations_ >= 256; }
  // Whether anything in flight may touch the caller's host memory; and whether host threads will.
  bool touchHost() const { return touchingHost_ > 0; }
  bool unpacking() const { return downloads_ > 0; }
  // Whether the newest is a transfer that later commands must still wait for.
  bool issuing() const;
  bool polls() const;

  // These three add to the submission that is still open. Add an operation before issuing it.
  void addOperation(Lane& lane, bool touchesHost);
  void keep(std::unique_ptr<Staging::Slot> slot) { open_.slots.push_back(std::move(slot)); }
  void endJobs(size_t count) { open_.endedJobs += count; }

  // The rest throw if a device fails; call `abandon` then.
  // Closes the open submission with a fence.
  void submit();
  void startTransfer(std::unique_ptr<Transfer> transfer, std::shared_ptr<Request> request);
  // Advances the newest transfer. True if anything moved.
  bool advanceNewest(Driver driver, CompletionQueue& completions);
  // Advances the oldest submission, and removes it if it has ended. Returns how many jobs ended
  // with it. Sets `moved` if anything did.
  std::optional<size_t> retireOldest(Driver driver, CompletionQueue& completions, bool& moved);

  // Stops the host threads and waits for the devices.
  void drain();
  // After `drain`: forgets everything.
  void clear();

 private:
  // Operations that end at one fence, or one transfer.
  struct Submission {
    bool empty() const { return operations == 0 && endedJobs == 0; }

    uint64_t operations = 0;
    size_t endedJobs = 0;
    bool touchesHost = false;
    Lane* lane = nullptr;
    std::shared_ptr<Fence> fence;
    Vector<std::unique_ptr<Staging::Slot>> slots;  // Of launch tables.
    std::shared_ptr<Request> request;              // Of the transfer.
    std::unique_ptr<Transfer> transfer;
  };

  bool mayUnpack(size_t index) const;
  bool advance(size_t index, Driver driver, CompletionQueue& completions);
  void popOldest();

  std::deque<Submission> inFlight_;
  Submission open_;
  uint64_t operations_ = 0;
  uint64_t touchingHost_ = 0;
  uint64_t downloads_ = 0;
};

}  // namespace m3d
