// All the state of one loaded copy of the facade. It ends with its thread.
#pragma once

#include "node/resources.h"
#include "runtime/engine.h"
#include "runtime/watcher.h"

namespace m3d {

class Session {
 public:
  // The environment owns the session.
  static Session& create(Napi::Function errorClass, uint64_t threads);

  std::shared_ptr<Device> openDevice(std::shared_ptr<Backend> backend,
                                     const DeviceOptions& options);
  // The device for copies between buffers that belong to none.
  Device& hostDevice();

  // Holds the event loop open, and has `wake` called once the engine can move on.
  void sleep(Napi::Function wake);
  void stopSleeping();

  Napi::Object toJs(const Error& error) const;

  const Napi::Env env;
  Engine engine;
  Resources resources;
  std::optional<Route> forcedRoute;

 private:
  Session(Napi::Function errorClass, uint64_t threads);
  ~Session();

  const uint64_t threads_;
  // Weak, and `wake_` is held only while asleep: an idle session keeps no JavaScript alive.
  Napi::FunctionReference errorClass_;
  Napi::FunctionReference wake_;
  napi_threadsafe_function waker_ = nullptr;
  std::optional<Watcher> watcher_;
  std::shared_ptr<Device> hostDevice_;
};

}  // namespace m3d
