// Keeps jobs in order, whatever route each takes. It runs on the JavaScript thread alone.
#pragma once

#include "runtime/step_runner.h"

namespace m3d {

class Stream {
 public:
  // `queue` may be null for a stream that only ever waits for events.
  Stream(Device& device, CompletionQueue& completions, std::unique_ptr<Queue> queue);

  Device& device() const { return device_; }
  Queue& queue() { return submissions_.queue(); }
  // Keeps the stream and its device alive.
  std::shared_ptr<Stream> share();

  // Another library holds the queue, so each call must have issued its work when it returns.
  bool isExposed() const { return exposed_; }
  void expose() { exposed_ = true; }

  void push(Job job) { waiting_.push_back(std::move(job)); }
  size_t waiting() const { return waiting_.size(); }
  bool allIssued() const {
    return waiting_.empty() && running_.empty() && !submissions_.unpacking();
  }
  bool idle() const { return allIssued() && submissions_.empty(); }
  uint64_t oldestUnissuedId() const;
  void addAwaitedFences(std::vector<std::shared_ptr<Fence>>& fences) const;

  // Issues a new job if that is cheap. Behind running work, small ones gather to share a launch.
  void kick();
  // True if anything moved. With `block`, waits for the queue once all is issued.
  bool advance(Deadline deadline, bool block = false);
  // Makes one copy on the queue of an idle stream, and waits for it.
  void runAlone(const Copy& copy, Route route);
  // Waits for what has been issued. Then `shutDown` drops every job.
  void drain() { submissions_.drain(); }
  void shutDown();

  const uint64_t id;    // Never used again, unlike the address.
  bool active = false;  // Set while the engine has work for it.
  std::weak_ptr<Stream> self;

 private:
  bool issue(std::optional<Deadline> deadline);
  bool startNext(bool mayStartCancellable);
  bool passes(const Job& job);
  bool isMergeable(const Job& job) const;
  Progress runSteps(std::optional<Deadline> deadline);
  void count(Route route, uint64_t bytes);
  void failRunning(const Error& error);
  void endRunning();
  template <class Body>
  bool guarded(Body body);

  Device& device_;
  CompletionQueue& completions_;
  Submissions submissions_;
  bool exposed_ = false;
  std::deque<Job> waiting_;

  // The job being issued, or several small ones whose steps were merged.
  Vector<Job> running_;
  Steps merged_;
  const Steps* steps_ = nullptr;
  size_t stepIndex_ = 0;
  std::optional<StepRunner> runner_;
};

}  // namespace m3d
