// Starting copies, and reporting their outcomes.
#include "node/message.h"
#include "plan/waves.h"

namespace m3d {
namespace {

Stream& streamFor(const Call& call, const Message& message, const Batch& batch) {
  if (message.streamId() != 0) return call.session.resources.stream(message.streamId());
  Device* home = Device::homeOf(batch);
  return (home != nullptr ? *home : call.session.hostDevice()).defaultStream;
}

template <class Compile>
Napi::Value run(const Call& call, const Message& message, const Batch& batch, Compile compile) {
  Engine& engine = call.session.engine;
  Stream& chosen = streamFor(call, message, batch);
  if (message.has(Message::kSync) && engine.runAlone(batch, chosen, call.session.forcedRoute)) {
    message.reply(batch.copies.front().layout.bytes());
    return {};
  }
  // Allocating may collect garbage, and with it the last other owner of the stream.
  const auto stream = chosen.share();
  Work work = compile(*stream);
  try {
    Device::addScratch(work, *stream);
  } catch (const Error& error) {
    if (message.has(Message::kSync)) throw;
    message.reply(0);
    return call.number(engine.submitFailed(std::move(work), *stream, error));
  }
  message.reply(work.commands->bytes());
  if (message.has(Message::kSync)) {
    engine.run(std::move(work), *stream);
    return {};
  }
  const uint64_t id = engine.submit(std::move(work), *stream, message.has(Message::kCancellable));
  call.session.holder.plantSentinel();
  return call.number(id);
}

Napi::Value copy(const Call& call) {
  Message message(call);
  const auto batch = message.readBatch();
  return run(call, message, *batch, [&](Stream& stream) {
    return Work::of(batch, stream.router(call.session.forcedRoute));
  });
}

Napi::Value prepare(const Call& call) {
  return call.number(call.session.resources.addPrepared(Message(call).readBatch()));
}

Napi::Value runPrepared(const Call& call) {
  const Message message(call);
  const auto prepared = call.resource<PreparedBatch>(1, "batch");
  // Allocating may collect garbage, and with it the prepared batch.
  const auto batch = prepared->batch();
  const auto isGone = [](const auto& memory) { return memory->device && memory->device->disposed; };
  if (!batch || std::ranges::any_of(batch->memories, isGone)) {
    fail(kDisposed, "", "memory of this batch has been disposed of since it was prepared");
  }
  for (const auto& memory : batch->memories) memory->checkIntact();
  return run(call, message, *batch, [&](Stream& stream) {
    return prepared->workFor(call.session.engine, stream, call.session.forcedRoute);
  });
}

Napi::Value explainCopy(const Call& call) {
  Message message(call);
  const auto batch = message.readBatch();
  const Router router = streamFor(call, message, *batch).router(call.session.forcedRoute);
  const std::span<const Copy> parts = batch->copies;
  // The parts of a padded box differ, and the largest that is no fill speaks for them.
  const auto main = std::ranges::max_element(
      parts, {}, [](const Copy& part) { return std::pair(!part.isFill(), part.layout.bytes()); });
  const Choice choice = parts.empty() ? Choice{Route::kHost, "there is nothing to copy", {}}
                                      : router.choose(*main, parts.size() > 1);
  return call.object(
      {{"route", call.text(kRouteNames[static_cast<int>(choice.route)])},
       {"reason", call.text(choice.reason)},
       {"bytes", call.number(bytesOf(parts))},
       {"overlapping", Napi::Boolean::New(call.env, !parts.empty() && overlapsItself(parts))}});
}

Napi::Value listCommands(const Call& call) {
  Message message(call);
  const auto batch = message.readBatch();
  const Router router = streamFor(call, message, *batch).router(call.session.forcedRoute);
  return call.text(CommandList(batch->copies, router).toString());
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
  const std::span<double> reply = call.numbers(0);
  if (reply.size() < 3) fail(kInvalidArgument, "", "the reply has no room");
  session.loop->stopSleeping();

  std::vector<Error> errors;
  size_t end = 2;
  const Drivers::Loop next = session.engine.pump([&](Outcome outcome) {
    reply[end++] = static_cast<double>(outcome.id) * (outcome.error ? -1 : 1);
    if (outcome.error) errors.push_back(std::move(*outcome.error));
    // Errors take far longer to make than promises to fulfil.
    return end < reply.size() && errors.size() < 64;
  });
  if (next == Drivers::Loop::kAsleep) session.loop->sleep(call.info[1].As<Napi::Function>());
  reply[0] = next == Drivers::Loop::kPolling ? 1 : 0;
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
      {"copy", copy},           {"prepare", prepare},           {"runPrepared", runPrepared},
      {"explain", explainCopy}, {"checkView", checkOneView},    {"abort", abort},
      {"pump", pump},           {"listCommands", listCommands},
  };
  return kExports;
}

}  // namespace m3d
