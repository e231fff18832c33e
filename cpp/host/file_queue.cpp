#include "host/file_queue.h"

#include <algorithm>
#include <condition_variable>
#include <list>
#include <memory>

#include "base/clock.h"
#include "host/file_copy.h"
#include "platform/threads.h"

namespace m3d {

// Starts threads as they are needed, so that those stuck on one disk leave others for the next.
class FileThreads {
 public:
  // Never destroyed: its threads outlive static destructors.
  static FileThreads& instance() {
    static FileThreads& threads = *new FileThreads;
    return threads;
  }

  // With the lock. False if there is no thread at all.
  bool call(FileQueue& queue, uint64_t count) {
    if (std::ranges::find(queues, &queue) == queues.end()) queues.push_back(&queue);
    for (; count > 0 && asleep_ > 0; --count, --asleep_, ++wakes_) called_.notify_one();
    for (; count > 0 && started_ < kMaxThreads && start(); --count) ++started_;
    return started_ > 0;
  }

  std::mutex mutex;
  std::condition_variable queueIsIdle;
  std::list<FileQueue*> queues;  // Those with pieces that have not begun. They take turns.

 private:
  static constexpr uint64_t kMaxThreads = 128;
  static constexpr std::chrono::seconds kIdleLife{2};

  bool start() {
    const std::shared_ptr<char[]> buffer(new char[host::kFileBufferBytes + 2 * kAlignment]);
    std::thread thread = tryStartThread("m3d file", [this, buffer] {
      serve(roundUp(reinterpret_cast<uint64_t>(buffer.get()), kAlignment));
    });
    if (!thread.joinable()) return false;
    thread.detach();
    return true;
  }

  void serve(uint64_t buffer) {
    for (std::unique_lock lock(mutex);;) {
      const auto next = std::ranges::find_if(
          queues, [](const FileQueue* queue) { return queue->running_ < queue->threads_; });
      if (next != queues.end()) {
        FileQueue& queue = **next;
        queues.splice(queues.end(), queues, next);
        runPiece(lock, queue, buffer);
        continue;
      }
      ++asleep_;
      if (!called_.wait_for(lock, kIdleLife, [&] { return wakes_ > 0; })) {
        --asleep_;
        --started_;
        return;
      }
      --wakes_;
    }
  }

  void runPiece(std::unique_lock<std::mutex>& lock, FileQueue& queue, uint64_t buffer) {
    FileQueue::Job& job = *queue.nextJob();
    const uint64_t piece = job.begun++;
    if (queue.nextJob() == nullptr) queues.remove(&queue);
    ++queue.running_;
    lock.unlock();
    std::optional<Error> error;
    try {
      job.body(piece, buffer);
    } catch (Error& thrown) {
      error = std::move(thrown);
    } catch (const std::exception& thrown) {
      error = outOfHostResources(thrown);
    }
    lock.lock();
    if (error && !queue.error_) {
      queue.error_ = std::move(error);
      queue.hasFailed_ = true;
      queue.dropUnbegun();
    }
    --queue.running_;
    ++job.ended;
    queue.popEnded();
    if (queue.jobs_.empty()) queueIsIdle.notify_all();
  }

  static constexpr uint64_t kAlignment = 64;
  std::condition_variable called_;
  uint64_t started_ = 0;
  uint64_t asleep_ = 0;  // And not yet called.
  uint64_t wakes_ = 0;
};

FileQueue::~FileQueue() {
  cancel();
  FileThreads& threads = FileThreads::instance();
  std::unique_lock lock(threads.mutex);
  threads.queueIsIdle.wait(lock, [&] { return jobs_.empty(); });
}

uint64_t FileQueue::post(uint64_t pieces, Body body) {
  FileThreads& threads = FileThreads::instance();
  const std::lock_guard lock(threads.mutex);
  // Threads have been called already for the pieces that are waiting.
  uint64_t room = threads_ - running_;
  for (const Job& earlier : jobs_) room -= std::min(room, earlier.pieces - earlier.begun);
  jobs_.push_back({std::move(body), pieces});
  const uint64_t job = postedJobs_++;
  if (!threads.call(*this, std::min(pieces, room))) {
    fail(kOutOfMemory, "", "the host is out of memory or threads: none could start for a file");
  }
  return job;
}

void FileQueue::cancel() {
  const std::lock_guard lock(FileThreads::instance().mutex);
  dropUnbegun();
  popEnded();
}

// It is not written again once the flag is set.
std::optional<Error> FileQueue::error() const { return hasFailed_ ? error_ : std::nullopt; }

FileQueue::Job* FileQueue::nextJob() {
  const auto found = std::ranges::find_if(jobs_, [](Job& job) { return job.begun < job.pieces; });
  return found != jobs_.end() ? &*found : nullptr;
}

void FileQueue::dropUnbegun() {
  for (Job& job : jobs_) job.pieces = job.begun;
  FileThreads::instance().queues.remove(this);
}

void FileQueue::popEnded() {
  for (; !jobs_.empty() && jobs_.front().ended == jobs_.front().pieces; ++endedJobs_) {
    jobs_.pop_front();
  }
}

}  // namespace m3d
