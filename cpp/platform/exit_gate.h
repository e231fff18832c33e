// process.exit() joins no threads, and unloads the driver under those that are still running.
#pragma once

#include <shared_mutex>

namespace m3d {

// Background threads hold this, shared, while they call a backend.
std::shared_timed_mutex& exitGate();
// Shuts the gate before the exit handlers of any library loaded so far can run.
void closeGateAtExit();

}  // namespace m3d
