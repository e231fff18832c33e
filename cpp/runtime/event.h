#pragma once

#include "runtime/request.h"
#include "runtime/run_queue.h"

namespace m3d {

// A point in a stream. Our own streams wait for it on the host, where they tie up nothing on the
// device. The engine's lock guards the fields that change.
struct Event {
  std::shared_ptr<Backend> backend;
  std::shared_ptr<Fence> fence;  // Null if it only orders our own streams.
  std::shared_ptr<Fence> ipcFence;
  bool imported = false;  // From another process, so only its fence can tell whether it is done.
  bool ordersMemory = false;  // The engine made it, to order copies of the same memory.

  std::optional<Error> error;  // Why the fence could not be recorded. It orders streams anyway.
  bool recorded = false;
  bool retired = false;
  std::vector<std::shared_ptr<Request>> waitingRequests;
  WaitList waitingStreams;
};

}  // namespace m3d
