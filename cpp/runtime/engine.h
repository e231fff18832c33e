// Drives all the streams of one JavaScript thread.
//
// There is no thread behind it. Work moves on when JavaScript calls in: `pump` for a slice of an
// event-loop turn, or a synchronous call until its own copy is done.
#pragma once

#include <unordered_map>

#include "runtime/device.h"

namespace m3d {

class Engine {
 public:
  enum class State : uint8_t { kIdle, kBusy, kWaiting };

  CompletionQueue& completions() { return completions_; }

  // These return the id under which the completions will report the outcome.
  uint64_t submit(const std::shared_ptr<const Plan>& plan, Stream& stream, bool cancellable);
  uint64_t submitWait(Device& device, const std::shared_ptr<Event>& event);
  uint64_t submitWaitForAll(Device& device);
  void abort(uint64_t id);
  void forget(uint64_t id) { cancellable_.erase(id); }

  // Does nothing and returns false unless the batch needs no plan and no place in a line, which
  // cost a small copy a tenth of its time.
  bool runAlone(const Batch& batch, Stream& stream, std::optional<Route> forced);
  void runNow(const std::shared_ptr<const Plan>& plan, Stream& stream);
  std::shared_ptr<Event> record(Stream& stream);
  void wait(Stream& stream, std::shared_ptr<Event> event);
  void expose(Stream& stream);
  void driveUntilRecorded(const Event& event);

  State pump();
  // In State::kWaiting, nothing moves until one of these has passed.
  std::vector<std::shared_ptr<Fence>> awaitedFences() const;
  void shutDown();

 private:
  std::shared_ptr<Request> openAwaited(Stream& stream, std::shared_ptr<const Plan> plan);
  void enqueue(const std::shared_ptr<Request>& request, Stream& stream);
  void push(Stream& stream, Job job);
  void order(Stream& earlier, Stream& later);
  void start(Stream& stream);
  bool advanceAll(Deadline deadline);
  void dropIdleStreams();
  template <class Done>
  void drive(Stream* stream, bool block, Done done);

  CompletionQueue completions_;
  std::vector<std::shared_ptr<Stream>> active_;
  size_t turn_ = 0;
  Deadline lastProgress_;
  std::unordered_map<uint64_t, std::shared_ptr<Request>> cancellable_;
};

}  // namespace m3d
