#include "runtime/drivers.h"

#include <algorithm>

#include "platform/exit_gate.h"

namespace m3d {
namespace {

// How long a driver copies between two rounds: long enough to make a round's cost small, and short
// enough to keep the link fed.
constexpr Micros kHelpTime{8};
// The bounds of the engine thread's naps while it waits for a device. It polls because a blocking
// wait would need a thread for each stream, and a driver callback never comes after a sticky error.
constexpr Micros kShortestNap{20};
constexpr Micros kLongestNap{1000};

}  // namespace

Drivers::Drivers(Scheduler& scheduler, bool hasSpareCore, std::function<void()> wakeLoop)
    : scheduler_(scheduler),
      hasSpareCore_(hasSpareCore),
      wakeLoop_(std::move(wakeLoop)),
      thread_([this] { return driveInBackground(); }) {}

// Copies some pieces, if there are any, and lets another thread take the lock meanwhile.
bool Drivers::help(Lock& lock, Driver driver) {
  JobSlot* slot = scheduler_.hostQueue.slotToHelp();
  lock.unlock();
  bool helped = false;
  if (slot != nullptr) {
    const Deadline until = Clock::now() + kHelpTime;
    while (slot->help(1)) {
      helped = true;
      if (Clock::now() >= until) break;
    }
  }
  driver == Driver::kEngine ? mutex_.lockLast() : mutex_.lock();
  lock = Lock(mutex_, std::adopt_lock);
  return helped;
}

void Drivers::handOver(bool moved, uint64_t hostBytes) {
  // The clock is read later, or a burst of small calls would pay for it in each.
  loopMovedAt_ = {};
  if (loop_ == Loop::kIdle && scheduler_.unissuedStreams > 0) {
    loop_ = Loop::kPolling;
    loopLeftAt_ = Clock::now();
  }
  // A caller that keeps up with its own burst does not need the thread.
  if (moved && scheduler_.unissuedStreams == 0) thread_.postpone();
  backlogBytes_ += hostBytes;
  ++callsThisTurn_;
  const bool urgent = hasSpareCore_ && hostBytes > 0 && backlogBytes_ >= tuning::handoverBytes();
  // The pool starts while the engine thread wakes.
  if (urgent && !thread_.isWorking()) scheduler_.hostQueue.advance(Driver::kEngine);
  leaveToOthers(urgent);
}

// Makes sure that the work goes on once the JavaScript thread has left.
void Drivers::leaveToOthers(bool urgent) {
  const bool needsThread = scheduler_.unissuedStreams > 0 || loop_ == Loop::kAsleep;
  if (needsThread && scheduler_.canAdvance()) urgent ? thread_.runNow() : thread_.runSoon();
  wakeLoopIfNeeded();
}

void Drivers::wakeLoopIfNeeded() {
  // Waking takes long enough to be worth starting before a transfer has ended.
  const bool endsSoon =
      std::exchange(scheduler_.hostQueue.transferEndsSoon, false) && hasSpareCore_;
  if (endsSoon) loopMovedAt_ = {};
  if (loop_ != Loop::kAsleep) return;
  if (endsSoon || scheduler_.completions.hasNews() || scheduler_.hostQueue.hasBorrowed() ||
      scheduler_.runQueue.active().empty()) {
    loop_ = Loop::kPolling;
    loopLeftAt_ = Clock::now();
    wakeLoop_();
  }
}

void Drivers::driveUntil(Lock& lock, const std::function<bool()>& done) {
  for (SpinWait spin; !done();) {
    const bool moved = scheduler_.advance(Driver::kJavaScript);
    if (done()) break;
    if (help(lock, Driver::kJavaScript) || moved) {
      spin = {};
      continue;
    }
    lock.unlock();
    spin.isLong() ? std::this_thread::sleep_for(kShortestNap) : spin();
    lock.lock();
  }
  scheduler_.hostQueue.pauseBorrowed();
  leaveToOthers(false);
}

void Drivers::driveSlice(Lock& lock) {
  const Deadline start = Clock::now();
  const Micros shortest(tuning::minSliceMicros());
  const auto longest = std::clamp<Clock::duration>(std::exchange(lastTurn_, {}) * 2 / 5, shortest,
                                                   Micros(tuning::maxSliceMicros()));
  if (loopMovedAt_ == Deadline{}) loopMovedAt_ = anyMovedAt_ = start;
  scheduler_.startTurn();
  thread_.postpone();

  bool outOfTime = false;
  for (SpinWait spin; !outOfTime;) {
    loopBorrows_ |= scheduler_.hostQueue.hasBorrowed();
    if (!loopBorrows_ && thread_.isWorking()) break;
    bool moved = scheduler_.advance(Driver::kJavaScript);
    loopBorrows_ |= scheduler_.hostQueue.hasBorrowed();
    if (!scheduler_.canAdvance()) break;
    moved |= help(lock, Driver::kJavaScript);
    const Deadline now = Clock::now();
    if (moved) {
      loopMovedAt_ = anyMovedAt_ = now;
    } else if (!loopBorrows_ || now - std::max(loopMovedAt_, start) > longest / 4) {
      // On a busy loop the next slice is far off, so one with borrowed memory waits for the link.
      break;
    } else {
      spin();
    }
    outOfTime = now - start >= (loopBorrows_ ? longest : shortest);
  }
  scheduler_.hostQueue.pauseBorrowed();
  // Work is left if the slice ran out. Between the slices of an idle loop, borrowed memory gains
  // nothing from the thread.
  leaveToOthers(outOfTime && (!loopBorrows_ || longest > shortest));
  loopBorrows_ = false;
}

void Drivers::beginTurn() {
  if (loop_ == Loop::kPolling) lastTurn_ = Clock::now() - loopLeftAt_;
  loop_ = Loop::kPolling;
  backlogBytes_ = callsThisTurn_ = callsSeen_ = 0;
}

Drivers::Loop Drivers::endTurn() {
  if (!scheduler_.completions.hasNews() && scheduler_.runQueue.active().empty()) {
    return loop_ = Loop::kIdle;
  }
  loopLeftAt_ = Clock::now();
  if (loopMovedAt_ == Deadline{}) loopMovedAt_ = loopLeftAt_;
  const uint64_t besideThread = hasSpareCore_ ? tuning::handoverPollMicros() : 0;
  const Micros poll(thread_.isWorking() ? besideThread : tuning::loopPollMicros());
  const bool polls = scheduler_.completions.hasNews() || scheduler_.hostQueue.hasBorrowed() ||
                     (scheduler_.canAdvance() && loopLeftAt_ - loopMovedAt_ < poll);
  // Without a thread to wake it, the loop can only go on polling.
  const bool sleeps = !polls && (!scheduler_.canAdvance() || thread_.runNow());
  return loop_ = sleeps ? Loop::kAsleep : Loop::kPolling;
}

// A burst of small calls merges and issues its own copies. The engine thread would only take the
// lock from it, so it looks in once per grace period.
bool Drivers::isCallerInBurst() {
  constexpr uint64_t kBurstCalls = 32;
  if (callsThisTurn_ < callsSeen_ + kBurstCalls) return false;
  callsSeen_ = callsThisTurn_;
  return !scheduler_.hostQueue.governor.hasTransfers();
}

Deadline Drivers::driveInBackground() {
  Deadline spinUntil;
  size_t fruitlessTasks = 0;
  for (SpinWait spin; !thread_.isStopping();) {
    const ExitGuard guard;
    mutex_.lockLast();
    Lock lock(mutex_, std::adopt_lock);
    bool moved = scheduler_.advance(Driver::kEngine, &mutex_);
    wakeLoopIfNeeded();
    // The loop asks for this thread again at the end of its slice.
    if (!scheduler_.canAdvance() || (loopBorrows_ && !scheduler_.hostQueue.hasStable())) break;
    if (isCallerInBurst()) return Clock::now() + Micros(tuning::graceMicros());
    moved |= help(lock, Driver::kEngine);

    const Deadline now = Clock::now();
    if (moved) {
      anyMovedAt_ = now;
      spinUntil = now + Micros(tuning::spinMicros());
      fruitlessTasks = 0;
      continue;
    }
    fruitlessTasks += RunQueue::kTasksPerRound;
    if (now >= spinUntil && fruitlessTasks >= scheduler_.runQueue.readyCount()) {
      return now + std::clamp<Clock::duration>((now - anyMovedAt_) / 64, kShortestNap, kLongestNap);
    }
    lock.unlock();
    spin();
  }
  return kNever;
}

}  // namespace m3d
