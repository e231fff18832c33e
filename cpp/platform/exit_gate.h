// process.exit() joins no threads, and unloads the driver under those that are still running.
#pragma once

namespace m3d {

// Background threads hold one while they call a backend. Once the process is exiting, making one
// blocks for good.
class ExitGuard {
 public:
  ExitGuard();
  ExitGuard(const ExitGuard&) = delete;
  ~ExitGuard();
};

// Has the exit wait for the guards, before the exit handlers of any library loaded so far run.
void closeGateAtExit();

}  // namespace m3d
