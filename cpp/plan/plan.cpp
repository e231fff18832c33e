#include "plan/plan.h"

#include <algorithm>

#include "plan/waves.h"
#include "runtime/device.h"

namespace m3d {
namespace {

// The stream whose device must take part because the host cannot reach this memory, if any.
Stream* streamNeededBy(const Memory* memory, Stream& stream) {
  if (memory == nullptr || memory->isHostVisible()) return nullptr;
  const bool reachable = memory->allocation->backend.get() == &stream.device().backend();
  return reachable || !memory->device ? &stream : &memory->device->defaultStream();
}

struct Assignment {
  Assignment(const Copy& copy, Stream& stream)
      : reader(streamNeededBy(copy.memory[kSrc], stream)),
        writer(streamNeededBy(copy.memory[kDst], stream)) {
    if (reader == nullptr) reader = writer != nullptr ? writer : &stream;
    if (writer == nullptr || &writer->device().backend() == &reader->device().backend()) {
      writer = reader;
    }
  }

  bool throughHost() const { return reader != writer; }

  Stream* reader;
  Stream* writer;
};

Router routerOf(const Stream& stream, std::optional<Route> forced) {
  return {&stream.device().backend(), stream.isExposed(), forced};
}

}  // namespace

Plan::Plan(std::shared_ptr<const Batch> checked, Stream& stream, std::optional<Route> forced)
    : batch(std::move(checked)) {
  for (const auto& memory : batch->memories) {
    if (!memory->device || memory->device.get() == &stream.device()) continue;
    Stream* other = &memory->device->defaultStream();
    if (std::ranges::find(others, other) == others.end()) others.push_back(other);
  }
  const auto addLeg = [&](Stream& on, std::span<const Copy> copies) {
    legs.push_back({&on, planSteps(copies, routerOf(on, forced))});
  };

  // Nearly every batch is one run of copies that need nothing in between.
  const std::span<const Copy> copies = batch->copies;
  size_t start = 0;
  Stream* current = &stream;
  const auto endRun = [&](size_t end) {
    if (end > start) addLeg(*current, copies.subspan(start, end - start));
    start = end;
  };
  for (size_t index = 0; index < copies.size(); ++index) {
    const Copy& copy = copies[index];
    bytes += copy.layout.bytes();
    const Assignment by(copy, stream);
    if (by.reader != current) endRun(index);
    current = by.reader;
    if (!by.throughHost() && !overlapsItself(copy)) continue;

    endRun(index);
    ++start;
    const Route route = routerOf(*current, std::nullopt).choose(copy, false).route;
    const bool onHost = by.throughHost() || route == Route::kHost ||
                        (route == Route::kStaged && copy.memory[kDst]->isHostVisible());
    const auto& buffer = scratch.emplace_back(current->device().scratch(
        stream, onHost ? Kind::kPageable : Kind::kDevice, copy.layout.bytes()));
    addLeg(*by.reader, std::array{copy.via(kSrc, *buffer, buffer->address)});
    addLeg(*by.writer, std::array{copy.via(kDst, *buffer, buffer->address)});
  }
  endRun(copies.size());
}

std::optional<Route> loneRoute(const Batch& batch, Stream& stream, std::optional<Route> forced) {
  const auto isOwn = [&](const auto& memory) { return memory->device.get() == &stream.device(); };
  if (batch.copies.size() != 1 || !std::ranges::all_of(batch.memories, isOwn)) return std::nullopt;
  const Copy& copy = batch.copies.front();
  const Route route = routerOf(stream, forced).choose(copy, false).route;
  if (usesHostThreads(route) || overlapsItself(copy)) return std::nullopt;
  return route;
}

Explanation explain(const Copy& copy, Stream& stream, std::optional<Route> forced) {
  if (copy.layout.run == 0) return {{Route::kHost, "there is nothing to copy"}, false};
  const Assignment by(copy, stream);
  if (by.throughHost()) {
    return {{Route::kStaged, "between two devices, bytes pass through the host"}, false};
  }
  return {routerOf(*by.reader, forced).choose(copy, false), overlapsItself(copy)};
}

Device* homeOf(const Batch& batch) {
  const auto claim = [](const Memory* memory) {
    if (!memory->device) return 0;
    return memory->kind() == Kind::kPinned ? 1 : 2;
  };
  const Memory* best = nullptr;
  for (const auto& memory : batch.memories) {
    if (best == nullptr || claim(memory.get()) > claim(best)) best = memory.get();
  }
  return best != nullptr ? best->device.get() : nullptr;
}

}  // namespace m3d
