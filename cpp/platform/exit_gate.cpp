#include "platform/exit_gate.h"

#include <chrono>
#include <cstdlib>

namespace m3d {

std::shared_timed_mutex& exitGate() {
  static auto& gate = *new std::shared_timed_mutex;
  return gate;
}

void closeGateAtExit() {
  static_cast<void>(std::atexit([] {
    // A thread may be waiting for a stalled GPU. TSan knows this wait on the system clock only.
    const auto limit = std::chrono::system_clock::now() + std::chrono::seconds(2);
    static_cast<void>(exitGate().try_lock_until(limit));
  }));
}

}  // namespace m3d
