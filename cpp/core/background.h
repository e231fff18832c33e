// Work that is kept off the JavaScript thread.
#pragma once

#include <functional>
#include <shared_mutex>

namespace m3d {

// Freeing can take milliseconds, and the driver first waits for the whole device.
void releaseLater(std::function<void()> release);
// Waits for earlier releases, though not for long: a stalled device may be holding one up.
void awaitReleases();

// Background threads hold this, shared, while they call a backend.
std::shared_timed_mutex& exitGate();
// Shuts the gate before the exit handlers of any library loaded so far can run.
void closeGateAtExit();

}  // namespace m3d
