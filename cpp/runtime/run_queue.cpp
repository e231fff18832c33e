#include "runtime/run_queue.h"

#include <algorithm>
#include <cassert>
#include <utility>

namespace m3d {

void Task::wake() {
  if (waitsOn_ != nullptr) std::exchange(waitsOn_, nullptr)->tasks_.erase(placeInWaitList_);
  if (place_ != kInactive && !std::exchange(ready_, true)) queue_.ready_.push_back(this);
}

void WaitList::add(Task& task) {
  // A task that is ready will look again anyway.
  if (task.ready_ || task.waitsOn_ == this) return;
  assert(task.waitsOn_ == nullptr);
  task.waitsOn_ = this;
  task.placeInWaitList_ = tasks_.insert(tasks_.end(), &task);
}

void WaitList::wakeAll() {
  while (!tasks_.empty()) tasks_.front()->wake();
}

void RunQueue::activate(std::shared_ptr<Task> task) {
  Task& added = *task;
  if (added.place_ == Task::kInactive) {
    added.place_ = active_.size();
    active_.push_back(std::move(task));
  }
  added.wake();
}

void RunQueue::wakeAll() {
  for (const auto& task : active_) task->wake();
}

bool RunQueue::advance(Driver driver, const SpinningMutex* lock) {
  bool anyMoved = false;
  for (size_t left = std::min(ready_.size(), kTasksPerRound); left > 0; --left) {
    Task& task = *ready_.front();
    ready_.pop_front();
    task.ready_ = false;
    const bool moved = task.advance(driver);
    anyMoved |= moved;
    if (task.idle()) {
      if (!task.ready_) deactivate(task);
    } else if (moved || task.polls()) {
      task.wake();
    }
    if (lock != nullptr && lock->isWanted()) break;
  }
  return anyMoved;
}

void RunQueue::deactivate(Task& task) {
  assert(active_[task.place_].get() == &task);
  std::swap(active_[task.place_], active_.back());
  active_[task.place_]->place_ = task.place_;
  task.place_ = Task::kInactive;
  active_.pop_back();
}

void RunQueue::clear() {
  ready_.clear();
  while (!active_.empty()) deactivate(*active_.back());
}

}  // namespace m3d
