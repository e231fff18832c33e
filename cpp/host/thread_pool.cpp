#include "host/thread_pool.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <span>
#include <system_error>
#include <thread>
#include <utility>

namespace m3d {

// Where helpers find a posted errand and claim its calls. JobSlots are never freed, so a late
// helper may look at one whose errand is gone. It reads the plain fields only once it has claimed a
// call, for which the owner waits.
struct ParallelFor::JobSlot {
  // Returns the number of calls made.
  uint64_t serve(uint64_t most) {
    uint64_t made = 0;
    for (int64_t claim = 0; made < most && (claim = left--) > 0; ++made) (*work)(end - claim);
    if (made > 0) done += made;
    return made;
  }

  alignas(64) std::atomic<int64_t> left = 0;  // Unclaimed calls. Failed claims take it below zero.
  alignas(64) std::atomic<uint64_t> done = 0;
  alignas(64) std::atomic<bool> taken = false;
  std::atomic<uint64_t> helpers = 0;
  std::atomic<uint64_t> turn = 0;  // The lowest is served first.
  uint64_t end = 0;
  const std::function<void(uint64_t)>* work = nullptr;
};

namespace {

using JobSlot = ParallelFor::JobSlot;

constexpr uint64_t kLastTurn = UINT64_MAX;

void relaxCpu() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// The system may have put this thread on the core of the one that it is waiting for.
void spin(uint64_t& spins) { ++spins % 128 != 0 ? relaxCpu() : std::this_thread::yield(); }

class Pool {
 public:
  // Null if all are taken. A spare errand may keep its slot for long, so each kind has its own.
  JobSlot* takeJobSlot(ParallelFor::Hours hours) {
    const auto first = static_cast<size_t>(hours) * kJobSlotsPerKind;
    for (JobSlot& slot : std::span(slots_).subspan(first, kJobSlotsPerKind)) {
      if (!slot.taken && !slot.taken.exchange(true)) return &slot;
    }
    return nullptr;
  }

  uint64_t nextTurn() const { return calls_; }

  // Returns how many of `count` helpers there are.
  uint64_t grow(uint64_t count) {
    count = std::min(count, kMaxHelpers);
    if (started_ >= count) return count;
    const std::lock_guard lock(growing_);
    try {
      for (; started_ < count; ++started_) {
        std::thread(&Pool::serve, this, started_.load()).detach();
      }
    } catch (const std::system_error&) {
      return started_;  // At the process's thread limit, the threads there are do the work.
    }
    return count;
  }

  // Tells so many helpers to look at the slots, or more if an earlier errand still needs them.
  void call(uint64_t helpers) {
    for (const JobSlot& slot : slots_) {
      if (const uint64_t its = slot.helpers; its > helpers && slot.left > 0) helpers = its;
    }
    wanted_ = helpers;
    ++calls_;
    wake(0);
  }

 private:
  static constexpr size_t kJobSlotsPerKind = 16;
  static constexpr uint64_t kMaxHelpers = 63;
  static constexpr uint64_t kWakesPerHelper = 3;

  struct alignas(64) Helper {
    std::mutex mutex;
    std::condition_variable woken;
    std::atomic<bool> asleep = false;
  };

  void wake(uint64_t index) {
    if (index >= wanted_ || !helpers_[index].asleep) return;
    Helper& helper = helpers_[index];
    {
      const std::lock_guard lock(helper.mutex);
      helper.asleep = false;
    }
    helper.woken.notify_one();
  }

  JobSlot* slotFor(uint64_t index) {
    JobSlot* first = nullptr;
    for (JobSlot& slot : slots_) {
      if (index >= slot.helpers || slot.left <= 0) continue;
      if (first == nullptr || slot.turn < first->turn) first = &slot;
    }
    return first;
  }

  void awaitCall(uint64_t index, uint64_t seen) {
    const auto isCalled = [&] { return calls_ != seen && index < wanted_; };
    const Deadline sleepAt = Clock::now() + Micros(tuning::kPoolPollMicros);
    for (uint64_t spins = 0; Clock::now() < sleepAt; spin(spins)) {
      if (isCalled()) return;
    }
    Helper& self = helpers_[index];
    std::unique_lock lock(self.mutex);
    self.asleep = true;
    if (isCalled()) self.asleep = false;
    self.woken.wait(lock, [&] { return !self.asleep; });
  }

  void serve(uint64_t index) {
    // A wake is a system call, so helpers pass it on as a tree.
    const auto wakeNext = [&] {
      for (uint64_t k = 1; k <= kWakesPerHelper; ++k) wake(index * kWakesPerHelper + k);
    };
    for (;;) {
      const uint64_t seen = calls_;
      wakeNext();
      JobSlot* slot = slotFor(index);
      if (slot == nullptr) {
        awaitCall(index, seen);
      } else {
        slot->serve(slot->turn == kLastTurn ? 1 : UINT64_MAX);
      }
    }
  }

  std::mutex growing_;
  std::atomic<uint64_t> started_ = 0;
  alignas(64) std::atomic<uint64_t> calls_ = 0;
  std::atomic<uint64_t> wanted_ = 0;
  std::array<JobSlot, 2 * kJobSlotsPerKind> slots_;
  std::array<Helper, kMaxHelpers> helpers_;
};

// Never destroyed: its threads outlive static destructors.
Pool& pool() {
  static Pool& instance = *new Pool;
  return instance;
}

thread_local ParallelFor* newestInShift = nullptr;

}  // namespace

ParallelFor::ParallelFor(Hours hours, uint64_t count, std::function<void(uint64_t)> work)
    : hours_(hours), count_(count), work_(std::move(work)) {}

uint64_t ParallelFor::post(uint64_t threads) {
  if (slot_ != nullptr) return slot_->helpers;
  threads = std::min(threads, count_ - next_);
  if (threads <= 1) return 0;
  const uint64_t helpers = pool().grow(threads - 1);
  slot_ = pool().takeJobSlot(hours_);
  if (slot_ == nullptr) return 0;
  if (hours_ == Hours::kShift) older_ = std::exchange(newestInShift, this);
  slot_->turn = hours_ == Hours::kShift ? pool().nextTurn() : kLastTurn;
  slot_->helpers = helpers;
  slot_->end = count_;
  slot_->work = &work_;
  slot_->done = next_;
  slot_->left = static_cast<int64_t>(count_ - next_);
  pool().call(helpers);
  return helpers;
}

bool ParallelFor::done() const { return (slot_ != nullptr ? slot_->done.load() : next_) == count_; }

bool ParallelFor::takeOne() {
  if (slot_ != nullptr) return slot_->left > 0 && slot_->serve(1) > 0;
  work_(next_++);
  return true;
}

bool ParallelFor::finish(Deadline deadline) {
  for (uint64_t spins = 0; !done();) {
    if (!takeOne()) spin(spins);
    if (deadline != Deadline::max() && !done() && Clock::now() >= deadline) return false;
  }
  pause();
  return true;
}

void ParallelFor::pause() {
  if (slot_ == nullptr) return;
  ParallelFor** link = &newestInShift;
  while (*link != nullptr && *link != this) link = &(*link)->older_;
  if (*link == this) *link = older_;
  next_ = count_ - std::max<int64_t>(slot_->left.exchange(0), 0);
  for (uint64_t spins = 0; slot_->done != next_;) spin(spins);
  slot_->helpers = 0;
  std::exchange(slot_, nullptr)->taken = false;
}

// Newest first, or the helpers of one errand would move on to the next.
NoJsScope::~NoJsScope() {
  while (newestInShift != nullptr) newestInShift->pause();
}

}  // namespace m3d
