// Work that is kept off the JavaScript thread.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <shared_mutex>

namespace m3d {

class Backend;

// Freeing can take milliseconds, and the driver first waits for the whole device.
void releaseLater(std::function<void()> release);

// Blocks with equal keys can stand in for each other.
struct SpareKey {
  const Backend* backend;
  uint64_t bytes;

  bool operator==(const SpareKey&) const = default;
};

// Like `releaseLater`, but `takeSpare` can claim the block for a moment first.
void releaseUnlessTaken(const SpareKey& key, uint64_t address, std::function<void()> release);
// If no spare fits, all are released, so that they do not pile up.
std::optional<uint64_t> takeSpare(const SpareKey& key);

// Waits for earlier releases, spares too, though not for long: a stalled device may hold one up.
void awaitReleases();

// Background threads hold this, shared, while they call a backend.
std::shared_timed_mutex& exitGate();
// Shuts the gate before the exit handlers of any library loaded so far can run.
void closeGateAtExit();

}  // namespace m3d
