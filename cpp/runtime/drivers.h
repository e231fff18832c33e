// Who moves the scheduler on, and when. Whichever thread holds the lock may do a round of it, and
// between rounds it helps the thread pool.
//
//   the caller        issues what is cheap within the call; a synchronous call goes on to the end
//   the event loop    polls on its turns, since that is quicker than being woken, and is the only
//                     one to move borrowed memory
//   the engine thread takes over large work at once, and any that the loop has not got round to
//                     within the grace period
//
// After a turn the event loop is in one of three states:
//
//   kIdle     no stream has work
//   kPolling  something moved a moment ago, or there are outcomes or borrowed memory
//   kAsleep   otherwise; the engine thread polls in its place, and wakes it for either of those
#pragma once

#include "platform/threads.h"
#include "runtime/engine_thread.h"
#include "runtime/scheduler.h"

namespace m3d {

// The public functions are for the JavaScript thread.
class Drivers {
 public:
  using Lock = std::unique_lock<SpinningMutex>;
  enum class Loop : uint8_t {
    kIdle,
    kPolling,  // It must come back on its next turn.
    kAsleep,   // `wakeLoop` will be called.
  };

  // `wakeLoop` is called from any thread. Without `hasSpareCore`, an event loop that polled beside
  // the engine thread would slow the copy down, so it does the first slice itself and then sleeps.
  Drivers(Scheduler& scheduler, bool hasSpareCore, std::function<void()> wakeLoop);

  Lock lock() { return Lock(mutex_); }

  // The rest need the lock. Those that are given it release it meanwhile.
  // Call after adding work, unless `driveUntil` follows. `moved` says that the caller has just
  // issued some by itself, and `hostBytes` how much it leaves to host threads.
  void handOver(bool moved = false, uint64_t hostBytes = 0);
  bool isEngineThreadWorking() const { return thread_.isWorking(); }
  void driveUntil(Lock& lock, const std::function<bool()>& done);
  // Works for a slice of time, which for borrowed memory grows with the loop's last turn.
  void driveSlice(Lock& lock);
  // The event loop calls these around its slice. `endTurn` says what it should do next.
  void beginTurn();
  Loop endTurn();

  // Without the lock. Ends the engine thread.
  void stop() { thread_.stop(); }

 private:
  bool help(Lock& lock, Driver driver);
  void leaveToOthers(bool urgent);
  void wakeLoopIfNeeded();
  bool isCallerInBurst();
  Deadline driveInBackground();

  Scheduler& scheduler_;
  const bool hasSpareCore_;
  const std::function<void()> wakeLoop_;
  SpinningMutex mutex_;
  Loop loop_ = Loop::kIdle;
  bool loopBorrows_ = false;   // The loop is in a slice that moves borrowed memory.
  uint64_t backlogBytes_ = 0;  // Host work submitted since the loop's last turn.
  uint64_t callsThisTurn_ = 0;
  uint64_t callsSeen_ = 0;  // By the engine thread.
  Deadline loopLeftAt_;
  Clock::duration lastTurn_{};  // How long JavaScript ran while the engine needed the loop.
  Deadline loopMovedAt_;
  Deadline anyMovedAt_;
  EngineThread thread_;  // Last, so that it ends first.
};

}  // namespace m3d
