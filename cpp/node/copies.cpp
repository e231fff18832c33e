// Starting copies, and reporting their outcomes.
#include "node/message.h"

namespace m3d {
namespace {

Stream& streamFor(const Call& call, const Message& message, const Batch& batch) {
  if (message.streamId() != 0) return call.session.resources.stream(message.streamId());
  Device* home = homeOf(batch);
  return (home != nullptr ? *home : call.session.hostDevice()).defaultStream();
}

template <class MakePlan>
Napi::Value run(const Call& call, const Message& message, const Batch& batch, MakePlan makePlan) {
  Engine& engine = call.session.engine;
  Stream& chosen = streamFor(call, message, batch);
  if (message.has(Message::kSync) && engine.runAlone(batch, chosen, call.session.forcedRoute)) {
    message.reply(batch.copies.front().layout.bytes());
    return {};
  }
  // Planning may collect garbage, and with it the last other owner of the stream.
  const auto stream = chosen.share();
  std::shared_ptr<const Plan> plan;
  try {
    plan = makePlan(*stream);
  } catch (const Error& error) {
    if (message.has(Message::kSync)) throw;
    message.reply(0);
    return call.number(engine.completions().reject(batch, error));
  }
  message.reply(plan->bytes);
  if (!message.has(Message::kSync)) {
    return call.number(engine.submit(plan, *stream, message.has(Message::kCancellable)));
  }
  engine.runNow(plan, *stream);
  return {};
}

Napi::Value copy(const Call& call) {
  Message message(call);
  const auto batch = message.readBatch();
  return run(call, message, *batch, [&](Stream& stream) {
    return makeRecycled<Plan>(batch, stream, call.session.forcedRoute);
  });
}

Napi::Value prepare(const Call& call) {
  return call.number(call.session.resources.addPrepared(Message(call).readBatch()));
}

Napi::Value runPrepared(const Call& call) {
  const Message message(call);
  const auto prepared = call.resource<Prepared>(1, "batch");
  // Planning may collect garbage, and with it the prepared batch.
  const auto batch = prepared->batch;
  const auto isGone = [](const auto& memory) { return memory->device && memory->device->disposed; };
  if (!batch || std::ranges::any_of(batch->memories, isGone)) {
    fail(kDisposed, "", "memory of this batch has been disposed of since it was prepared");
  }
  for (const auto& memory : batch->memories) memory->checkIntact();
  return run(call, message, *batch, [&](Stream& stream) {
    const std::tuple key(stream.id, stream.isExposed(), call.session.forcedRoute);
    if (!prepared->plan || prepared->planKey != key) {
      prepared->plan = makeRecycled<Plan>(batch, stream, call.session.forcedRoute);
      prepared->planKey = key;
    }
    return prepared->plan;
  });
}

Napi::Value explainCopy(const Call& call) {
  Message message(call);
  const auto batch = message.readBatch();
  const Copy first = batch->copies.empty() ? Copy{} : batch->copies.front();
  const auto [choice, overlapping] =
      explain(first, streamFor(call, message, *batch), call.session.forcedRoute);
  return call.object({{"route", call.text(kRouteNames[static_cast<int>(choice.route)])},
                      {"reason", call.text(choice.reason)},
                      {"bytes", call.number(first.layout.bytes())},
                      {"overlapping", Napi::Boolean::New(call.env, overlapping)}});
}

Napi::Value checkOneView(const Call& call) {
  Message(call).checkOneView();
  return {};
}

Napi::Value abort(const Call& call) {
  call.session.engine.abort(call.count(0));
  return {};
}

Napi::Value pump(const Call& call) {
  Session& session = call.session;
  session.stopSleeping();
  const Engine::State state = session.engine.pump();

  const std::span<double> reply = call.numbers(0);
  if (reply.size() < 2) fail(kInvalidArgument, "", "the reply has no room");
  CompletionQueue& completions = session.engine.completions();
  std::vector<Error> errors;
  size_t end = 2;
  // Errors take far longer to make than promises to fulfil.
  for (; completions.hasOutcomes() && end < reply.size() && errors.size() < 64; ++end) {
    Outcome outcome = completions.takeOutcome();
    session.engine.forget(outcome.id);
    reply[end] = static_cast<double>(outcome.id) * (outcome.error ? -1 : 1);
    if (outcome.error) errors.push_back(std::move(*outcome.error));
  }
  const bool again = state == Engine::State::kBusy || completions.hasOutcomes();
  if (!again && state == Engine::State::kWaiting) session.sleep(call.info[1].As<Napi::Function>());
  reply[0] = again ? 1 : state == Engine::State::kWaiting ? 2 : 0;
  reply[1] = static_cast<double>(end);
  if (errors.empty()) return {};
  auto list = Napi::Array::New(call.env);
  for (uint32_t index = 0; index < errors.size(); ++index) {
    list[index] = session.toJs(errors[index]);
  }
  return list;
}

}  // namespace

std::span<const Export> copyExports() {
  static constexpr Export kExports[] = {
      {"copy", copy},           {"prepare", prepare},        {"runPrepared", runPrepared},
      {"explain", explainCopy}, {"checkView", checkOneView}, {"abort", abort},
      {"pump", pump},
  };
  return kExports;
}

}  // namespace m3d
