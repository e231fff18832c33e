#include "runtime/engine.h"

#include <algorithm>
#include <thread>

namespace m3d {
namespace {

void checkRoom(const Stream& stream) {
  const Device& device = stream.device();
  const uint64_t limit = device.options.maxQueueDepth;
  if (stream.waiting() >= 4 * limit) {
    fail(kQueueFull, "", "the stream is full at its limit of ", 4 * limit,
         " copies, aborted copies and events; let it catch up, or raise maxQueueDepth");
  }
  if (device.stats.queueDepth >= limit) {
    fail(kQueueFull, "", "the device's queue is full at its limit of ", limit,
         " pending calls; await some of them, or raise maxQueueDepth");
  }
}

}  // namespace

std::shared_ptr<Request> Engine::openAwaited(Stream& stream, std::shared_ptr<const Plan> plan) {
  checkRoom(stream);
  auto request = completions_.open(stream.device(), std::move(plan));
  request->awaited = true;
  ++stream.device().stats.queueDepth;
  return request;
}

uint64_t Engine::submit(const std::shared_ptr<const Plan>& plan, Stream& stream, bool cancellable) {
  const auto request = openAwaited(stream, plan);
  request->cancellable = cancellable;
  if (cancellable) cancellable_.emplace(request->id, request);
  const bool isAlone = active_.empty();
  enqueue(request, stream);
  start(stream);
  if (!plan) return request->id;
  for (Stream* other : plan->others) start(*other);
  if (isAlone && !cancellable && plan->bytes <= tuning::kEagerBytes && !stream.allIssued()) {
    const NoJsScope shift;
    stream.advance(Clock::now() + Micros(tuning::kSliceMicros));
  }
  return request->id;
}

uint64_t Engine::submitWait(Device& device, const std::shared_ptr<Event>& event) {
  const auto request = openAwaited(device.privateStream(), nullptr);
  if (event->imported) {
    // No stream of ours will retire it, so it gets one to itself.
    const auto waiter = device.createStream(nullptr);
    push(*waiter, {.request = request, .awaits = event, .settles = true});
  } else if (event->retired) {
    completions_.settle(*request);
  } else {
    event->waiters.push_back(request);
  }
  return request->id;
}

uint64_t Engine::submitWaitForAll(Device& device) {
  const auto request = openAwaited(device.defaultStream(), nullptr);
  for (const auto& stream : active_) {
    if (&stream->device() != &device || stream.get() == &device.defaultStream()) continue;
    ++request->unsettledParts;
    stream->push({.request = request, .settles = true});
  }
  enqueue(request, device.defaultStream());
  return request->id;
}

void Engine::abort(uint64_t id) {
  const auto found = cancellable_.find(id);
  if (found == cancellable_.end()) return;
  Request& request = *found->second;
  completions_.fail(request, {kAborted, "", "the copy was aborted"}, true);
  if (!request.started) completions_.settle(request);
}

bool Engine::runAlone(const Batch& batch, Stream& stream, std::optional<Route> forced) {
  if (!stream.idle() || stream.device().broken || completions_.hasFailedRanges()) return false;
  const std::optional<Route> route = loneRoute(batch, stream, forced);
  if (route) stream.runAlone(batch.copies.front(), *route);
  return route.has_value();
}

void Engine::runNow(const std::shared_ptr<const Plan>& plan, Stream& stream) {
  const auto request = completions_.open(stream.device(), plan);
  enqueue(request, stream);
  drive(&stream, true, [&] { return request->settled; });
  for (Stream* other : plan->others) start(*other);
  if (request->error) throw Error(*request->error);
}

std::shared_ptr<Event> Engine::record(Stream& stream) {
  checkRoom(stream);
  auto event = std::make_shared<Event>();
  event->backend = stream.device().backend().shared_from_this();
  event->fence = event->backend->createFence(Fence::Use::kTiming);
  push(stream, {.records = event});
  start(stream);
  return event;
}

void Engine::wait(Stream& stream, std::shared_ptr<Event> event) {
  checkRoom(stream);
  push(stream, {.awaits = std::move(event)});
  start(stream);
}

void Engine::expose(Stream& stream) {
  stream.expose();
  start(stream);
}

void Engine::driveUntilRecorded(const Event& event) {
  drive(nullptr, false, [&] { return event.recorded || event.retired; });
}

void Engine::enqueue(const std::shared_ptr<Request>& request, Stream& stream) {
  const Plan* plan = request->plan.get();
  if (plan == nullptr) return push(stream, {.request = request, .settles = true});
  if (plan->others.empty() && plan->legs.size() == 1) {
    return push(stream, {.request = request, .steps = &plan->legs[0].steps, .settles = true});
  }
  for (Stream* other : plan->others) order(*other, stream);
  for (const Plan::Leg& leg : plan->legs) {
    order(stream, *leg.stream);
    push(*leg.stream, {.request = request, .steps = &leg.steps});
    order(*leg.stream, stream);
  }
  push(stream, {.request = request, .settles = true});
  for (Stream* other : plan->others) order(stream, *other);
}

void Engine::push(Stream& stream, Job job) {
  stream.push(std::move(job));
  if (!std::exchange(stream.active, true)) active_.push_back(stream.share());
}

void Engine::order(Stream& earlier, Stream& later) {
  if (&earlier == &later) return;
  const auto event = std::make_shared<Event>();
  event->joinsLegs = true;
  push(earlier, {.records = event});
  push(later, {.awaits = event});
}

void Engine::start(Stream& stream) {
  lastProgress_ = {};
  if (!stream.isExposed()) return stream.kick();
  drive(&stream, false, [&] { return stream.allIssued(); });
}

// Other streams get a turn only while this one is stuck, since it may be waiting for them.
template <class Done>
void Engine::drive(Stream* stream, bool block, Done done) {
  const NoJsScope shift;
  for (uint64_t idleTurns = 0; !done();) {
    const bool moved = (stream != nullptr && stream->advance(Deadline::max(), block)) ||
                       advanceAll(Clock::now() + Micros(tuning::kSliceMicros));
    idleTurns = moved ? 0 : idleTurns + 1;
    if (idleTurns > 10000) std::this_thread::sleep_for(Micros(20));
  }
  dropIdleStreams();
}

bool Engine::advanceAll(Deadline deadline) {
  bool moved = false;
  for (size_t left = active_.size(); left > 0; --left) {
    if (!active_[turn_++ % active_.size()]->advance(deadline)) continue;
    moved = true;
    if (Clock::now() >= deadline) break;
  }
  return moved;
}

void Engine::dropIdleStreams() {
  std::erase_if(active_, [](const auto& stream) {
    stream->active = !stream->idle();
    return !stream->active;
  });
  if (!completions_.hasFailedRanges()) return;
  uint64_t oldest = completions_.nextId();
  for (const auto& stream : active_) oldest = std::min(oldest, stream->oldestUnissuedId());
  completions_.forgetFailuresBefore(oldest);
}

Engine::State Engine::pump() {
  const NoJsScope shift;
  Deadline now = Clock::now();
  if (lastProgress_ == Deadline{}) lastProgress_ = now;
  const Deadline deadline = now + Micros(tuning::kSliceMicros);
  while (now < deadline && advanceAll(deadline)) lastProgress_ = now = Clock::now();
  dropIdleStreams();
  if (active_.empty()) return State::kIdle;
  // Polling from the event loop for a moment is far quicker than being woken.
  return now - lastProgress_ < Micros(tuning::kLoopPollMicros) ? State::kBusy : State::kWaiting;
}

std::vector<std::shared_ptr<Fence>> Engine::awaitedFences() const {
  std::vector<std::shared_ptr<Fence>> fences;
  for (const auto& stream : active_) stream->addAwaitedFences(fences);
  return fences;
}

void Engine::shutDown() {
  // A request may span streams, and its memory must outlive the work on all of them.
  for (const auto& stream : active_) stream->drain();
  for (const auto& stream : active_) stream->shutDown();
  active_.clear();
  cancellable_.clear();
}

}  // namespace m3d
