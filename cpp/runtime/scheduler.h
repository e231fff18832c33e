// What all the streams of one engine share. The engine's lock guards it.
#pragma once

#include "runtime/completion_queue.h"
#include "runtime/event.h"
#include "runtime/host_queue.h"

namespace m3d {

struct Scheduler {
  // Does a bounded amount of work, and waits for nothing. True if anything moved.
  bool advance(Driver driver, const SpinningMutex* lock = nullptr) {
    // Twice, so that a chunk's end and the start of the next fall in one round.
    bool moved = hostQueue.hasRunnable() && hostQueue.advance(driver);
    moved |= runQueue.advance(driver, lock);
    moved |= hostQueue.advance(driver);
    return moved;
  }

  // Whether another round could move anything, with no help from JavaScript.
  bool canAdvance() const { return runQueue.readyCount() > 0 || hostQueue.hasRunnable(); }

  void retire(Event& event) {
    event.retired = true;
    for (const auto& request : std::exchange(event.waitingRequests, {}))
      completions.finish(request);
    event.waitingStreams.wakeAll();
  }

  // Lets the cancellable requests made so far start.
  void startTurn() {
    firstIdOfTurn = completions.nextId();
    waitingForTurn.wakeAll();
  }

  RunQueue runQueue;
  HostQueue hostQueue;
  CompletionQueue completions;
  // Streams with work left for a host thread. The others only wait for their device.
  uint64_t unissuedStreams = 0;
  uint64_t firstIdOfTurn = 0;
  WaitList waitingForTurn;
};

}  // namespace m3d
