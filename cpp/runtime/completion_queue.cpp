#include "runtime/completion_queue.h"

#include <cassert>

#include "runtime/device_state.h"

namespace m3d {
namespace {

bool leavesBytesUnwritten(const Request& request) {
  return request.failure && !request.failure->unwritten.empty();
}

}  // namespace

std::shared_ptr<Request> CompletionQueue::open(DeviceState& device, Request::Caller caller,
                                               Work work) {
  auto request = makeRecycled<Request>();
  request->id = nextId_++;
  request->caller = caller;
  request->device = device.shared_from_this();
  request->work = std::move(work);
  ++device.pendingCalls[size_t(caller)];
  return request;
}

void CompletionQueue::start(Request& request) {
  assert(!request.started);
  request.started = true;
  if (leavesBytesUnwritten(request)) request.stream->noteFailure();
}

void CompletionQueue::admit(Request& request) {
  if (request.failure) return;
  if (const Error* broken = request.device->broken()) return fail(request, *broken);
  if (const auto error = inheritedError(request)) fail(request, *error);
}

std::optional<Error> CompletionQueue::inheritedError(Request& request) {
  if (!request.work.batch || !failedRanges_.mayAffect(request.id) ||
      std::exchange(request.admittedAt, failedRanges_.version()) == failedRanges_.version()) {
    return std::nullopt;
  }
  const auto cause = failedRanges_.admit(request.id, *request.work.batch);
  if (!cause) return std::nullopt;
  constexpr std::string_view kPrefix = "an earlier copy that this one depends on failed: ";
  Error error = cause->error;
  error.field.clear();
  if (!error.message.starts_with(kPrefix)) error.message.insert(0, kPrefix);
  return error;
}

void CompletionQueue::fail(Request& request, const Error& error) {
  if (request.failure || request.finished) return;
  setFailure(request, error);
  if (request.started && leavesBytesUnwritten(request)) request.stream->noteFailure();
}

void CompletionQueue::setFailure(Request& request, Error error) {
  request.failure = std::make_shared<Failure>(Failure{std::move(error), request.id});
  if (!request.work.batch) return;
  for (const Copy& copy : request.work.batch->copies) {
    if (!copy.memory[kDst]->fresh) request.failure->unwritten.push_back(copy.footprint(kDst));
  }
}

void CompletionQueue::retire(const std::shared_ptr<Request>& request) {
  assert(request->started);
  // A request ahead may have failed while this one was in flight.
  admit(*request);
  if (request->failure) failedRanges_.add(request->failure);
  finish(request);
}

void CompletionQueue::finish(const std::shared_ptr<Request>& request) {
  if (request->finished || --request->unfinishedParts > 0) return;
  if (!request->work.batch) admit(*request);
  request->finished = true;
  finished_.push_back(request);
}

void CompletionQueue::reap(Vector<Work>& released) {
  released.reserve(finished_.size());
  bool failedHere = false;  // Then the requests that finished later must be admitted again.
  for (auto& request : finished_) {
    if (!request->failure && request->work.batch) {
      // A held buffer was safe to touch, but if it was transferred, its new owner may have changed
      // it.
      std::optional<Error> error = detachmentOf(request->work.batch->memories, Tenure::kHeld);
      if (!error && failedHere) {
        request->admittedAt = 0;
        error = inheritedError(*request);
      }
      if (error) {
        setFailure(*request, std::move(*error));
        failedRanges_.add(request->failure);
        failedHere = true;
      }
    }
    const bool isAwaited = request->caller != Request::Caller::kBlocks;
    if (request->failure && !isAwaited) report(*request);
    // Until a failure is reported its memory stays, or new memory there would inherit the failure.
    if (!request->failure || !isAwaited) released.push_back(std::exchange(request->work, {}));
    if (isAwaited) {
      outcomes_.push_back(
          {request->id, request->caller, request->device, request->failure ? request : nullptr});
    } else {
      --request->device->pendingCalls[size_t(request->caller)];
    }
  }
  finished_.clear();
}

void CompletionQueue::dropAll(Vector<Work>& released) {
  for (const Reaped& outcome : outcomes_) {
    if (outcome.failed) finished_.push_back(outcome.failed);
  }
  for (const auto& request : finished_) released.push_back(std::exchange(request->work, {}));
  finished_.clear();
  outcomes_.clear();
}

std::optional<Outcome> CompletionQueue::takeOutcome(Vector<Work>& released) {
  if (outcomes_.empty()) return std::nullopt;
  const auto [id, caller, device, failed] = std::move(outcomes_.front());
  outcomes_.pop_front();
  --device->pendingCalls[size_t(caller)];
  if (!failed) return Outcome{id, std::nullopt};
  report(*failed);
  released.push_back(std::exchange(failed->work, {}));
  return Outcome{id, failed->failure->error};
}

}  // namespace m3d
