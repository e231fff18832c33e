// Hooks for the tests and the benchmark.
#include "backend/cpu/cpu_queue.h"
#include "node/call.h"

namespace m3d {
namespace {

template <class Cpu>
Cpu& onCpu(auto& object) {
  auto* cpu = dynamic_cast<Cpu*>(&object);
  if (cpu == nullptr) fail(kUnsupported, "", "this hook needs the CPU device");
  return *cpu;
}

Napi::Value forceRoute(const Call& call) {
  const int64_t route = call.integer(0);
  call.session.forcedRoute =
      route < 0 ? std::nullopt : std::optional(static_cast<Route>(route % kRouteNames.size()));
  return {};
}

Napi::Value tune(const Call& call) {
  tuning::Knob::set(call.info[0].As<Napi::String>().Utf8Value(), call.count(1));
  return {};
}

Napi::Value resetTuning(const Call&) {
  tuning::Knob::resetAll();
  return {};
}

Napi::Value createGate(const Call& call) {
  return call.number(call.session.resources.add(std::make_shared<Event>(), nullptr));
}

Napi::Value openGate(const Call& call) {
  call.session.engine.signal(*call.resource<Event>(0, "gate"));
  return {};
}

Napi::Value aliasStream(const Call& call) {
  return call.number(call.session.resources.add(call.stream().share(), nullptr));
}

Napi::Value stall(const Call& call) {
  onCpu<CpuQueue>(call.stream().lane.queue()).stall(call.flag(1));
  return {};
}

Napi::Value failCall(const Call& call) {
  onCpu<CpuBackend>(*call.device()->backend).failCall(call.integer(1), call.flag(2));
  return {};
}

Napi::Value callCount(const Call& call) {
  return call.number(onCpu<CpuBackend>(*call.device()->backend).calls());
}

}  // namespace

std::span<const Export> testingExports() {
  static constexpr Export kExports[] = {
      {"forceRoute", forceRoute},
      {"createGate", createGate},
      {"openGate", openGate},
      {"aliasStream", aliasStream},
      {"stall", stall},
      {"failCall", failCall},
      {"callCount", callCount},
      {"tune", tune},
      {"resetTuning", resetTuning},
  };
  return kExports;
}

}  // namespace m3d
