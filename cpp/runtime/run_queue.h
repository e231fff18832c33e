// The streams that may be able to move. The others cost nothing until something wakes them.
#pragma once

#include <deque>
#include <list>
#include <memory>
#include <vector>

#include "platform/threads.h"

namespace m3d {

// The thread that is moving the engine on, and holds its lock.
enum class Driver : uint8_t { kJavaScript, kEngine };

class RunQueue;
class WaitList;

class Task {
 public:
  explicit Task(RunQueue& queue) : queue_(queue) {}
  Task(const Task&) = delete;
  virtual ~Task() = default;

  // Does a bounded amount of work, and waits for nothing. True if anything moved.
  virtual bool advance(Driver driver) = 0;
  // Whether it waits for a device, which wakes nobody.
  virtual bool polls() const = 0;
  virtual bool idle() const = 0;
  // A request that it has started will leave bytes unwritten.
  virtual void noteFailure() {}

  void wake();

 private:
  friend class RunQueue;
  friend class WaitList;
  static constexpr size_t kInactive = SIZE_MAX;

  RunQueue& queue_;
  size_t place_ = kInactive;  // Among the active tasks.
  bool ready_ = false;
  WaitList* waitsOn_ = nullptr;
  std::list<Task*>::iterator placeInWaitList_;
};

// Tasks that wait for the same thing. A task leaves the list when anything wakes it.
class WaitList {
 public:
  WaitList() = default;
  WaitList(const WaitList&) = delete;

  void add(Task& task);
  void wakeAll();

 private:
  friend class Task;

  std::list<Task*> tasks_;
};

class RunQueue {
 public:
  static constexpr size_t kTasksPerRound = 16;

  // Those that are not idle, and some that have only just become so.
  const std::vector<std::shared_ptr<Task>>& active() const { return active_; }
  size_t readyCount() const { return ready_.size(); }

  // Wakes the task, and keeps it alive until it is idle.
  void activate(std::shared_ptr<Task> task);
  void wakeAll();
  // Advances the next few tasks, round robin, or only one while `lock` is wanted. True if any
  // moved.
  bool advance(Driver driver, const SpinningMutex* lock = nullptr);
  void clear();

 private:
  friend class Task;

  void deactivate(Task& task);

  std::vector<std::shared_ptr<Task>> active_;
  std::deque<Task*> ready_;
};

}  // namespace m3d
