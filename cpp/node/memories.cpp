// Allocating memory and arrays.
#include "node/call.h"

namespace m3d {
namespace {

std::shared_ptr<Memory> own(const Call& call, Device& device,
                            std::shared_ptr<Allocation> allocation, bool zeroed) {
  auto memory = device.own(std::move(allocation));
  if (zeroed && memory->size > 0 && !device.backend().zeroesNewMemory()) {
    Stream& stream = device.privateStream();
    // As memory of no device, it is not ordered against the default stream.
    const auto bare = std::make_shared<Memory>(memory->allocation);
    const auto batch = makeRecycled<Batch>(Batch{{zeroFill(*bare)}, {bare}});
    call.session.engine.runNow(makeRecycled<Plan>(batch, stream, std::nullopt), stream);
  }
  return memory;
}

Napi::Value allocate(const Call& call) {
  const auto device = call.device();
  const auto kind = static_cast<Kind>(std::clamp<uint64_t>(call.count(1), 1, 3));
  auto allocation =
      device->withRoom([&] { return device->backend().allocate(kind, call.count(2)); });
  const auto memory = own(call, *device, std::move(allocation), call.flag(3));
  memory->pitch = call.count(4);
  memory->height = call.count(5);
  return call.number(call.session.resources.addMemory(memory, false));
}

Napi::Value createArray(const Call& call) {
  const auto device = call.device();
  const ArrayShape shape{call.count(1),
                         call.count(2),
                         call.count(3),
                         call.count(4),
                         std::clamp<uint64_t>(call.count(5), 1, 4),
                         call.count(6),
                         call.count(7)};
  const uint64_t levels = call.count(8);
  shape.check(levels);
  std::vector<std::shared_ptr<Memory>> memories;
  for (auto& level :
       device->withRoom([&] { return device->backend().createArray(shape, levels); })) {
    memories.push_back(own(call, *device, std::move(level), call.flag(9)));
  }
  auto ids = Napi::Array::New(call.env);
  for (uint32_t level = 0; level < memories.size(); ++level) {
    ids[level] = call.number(call.session.resources.addMemory(memories[level], false));
  }
  return ids;
}

Napi::Value pin(const Call& call) {
  const auto device = call.device();
  const Range bytes = bytesOf(call.info[1], "view");
  if (call.info[1].As<Napi::TypedArray>().ArrayBuffer().IsArrayBuffer() ||
      bytes.begin == bytes.end) {
    fail(kInvalidArgument, "view",
         "pin() takes a view of at least one byte of a SharedArrayBuffer, which cannot be "
         "detached; otherwise use allocPinned()");
  }
  if (call.session.resources.hasMemoryWithin(bytes)) {
    fail("CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED", "view",
         "some of these bytes are pinned already");
  }
  auto allocation =
      device->withRoom([&] { return device->backend().pin(bytes.begin, bytes.end - bytes.begin); });
  const auto memory =
      device->own(keptAliveBy(call.info[1].As<Napi::Object>(), std::move(allocation)));
  return call.number(call.session.resources.addMemory(memory, true));
}

Napi::Value hostBuffer(const Call& call) {
  const auto memory = call.resource<Memory>(0, "memory");
  Resources::Entry& entry = call.session.resources.entry(call.count(0), "memory");
  if (memory->kind() > Kind::kManaged || entry.borrowed || entry.buffer) {
    fail(kUnsupported, "", "this memory has no buffer to give");
  }
  const auto [external, buffer] = ExternalBuffer::create(call.env, memory);
  entry.buffer = external;
  const uint64_t lease = call.session.resources.add(memory->allocation, nullptr, memory->size);
  return call.object({{"buffer", buffer}, {"lease", call.number(lease)}});
}

Napi::Value pointer(const Call& call) {
  const auto memory = call.resource<Memory>(0, "memory");
  memory->allocation->exported = true;
  return Napi::BigInt::New(call.env, memory->address);
}

}  // namespace

std::shared_ptr<Allocation> keptAliveBy(Napi::Object owner,
                                        std::shared_ptr<Allocation> allocation) {
  struct Both {
    Napi::ObjectReference owner;
    std::shared_ptr<Allocation> allocation;  // Declared last, so released first.
  };
  const auto both = std::make_shared<Both>(Both{Napi::Persistent(owner), std::move(allocation)});
  return {both, both->allocation.get()};
}

std::span<const Export> memoryExports() {
  static constexpr Export kExports[] = {
      {"allocate", allocate},     {"createArray", createArray}, {"pin", pin},
      {"hostBuffer", hostBuffer}, {"pointer", pointer},
  };
  return kExports;
}

}  // namespace m3d
