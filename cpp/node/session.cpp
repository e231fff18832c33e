#include "node/session.h"

#include "backend/cpu/cpu_backend.h"

namespace m3d {

Session& Session::create(Napi::Function errorClass, uint64_t threads) {
  auto* session = new Session(errorClass, threads);
  // Hooks run newest first, so this one runs while the thread-safe function is still there.
  napi_add_env_cleanup_hook(
      session->env, [](void* ending) { delete static_cast<Session*>(ending); }, session);
  return *session;
}

Session::Session(Napi::Function errorClass, uint64_t threads)
    : env(errorClass.Env()),
      resources(env),
      threads_(threads),
      errorClass_(Napi::Weak(errorClass)) {
  const auto onWake = [](napi_env env, napi_value, void* context, void*) {
    if (env == nullptr) return;
    const Napi::Function wake = static_cast<Session*>(context)->wake_.Value();
    // It fails only while the thread is being terminated.
    if (!wake.IsEmpty()) {
      napi_call_function(env, Napi::Env(env).Undefined(), wake, 0, nullptr, nullptr);
    }
  };
  NAPI_THROW_IF_FAILED_VOID(env, napi_create_threadsafe_function(
                                     env, nullptr, nullptr, Napi::String::New(env, "cuda-memcpy3d"),
                                     0, 1, nullptr, nullptr, this, onWake, &waker_));
  napi_unref_threadsafe_function(env, waker_);
  watcher_.emplace(
      [waker = waker_] { napi_call_threadsafe_function(waker, nullptr, napi_tsfn_nonblocking); });
}

Session::~Session() {
  watcher_.reset();
  napi_release_threadsafe_function(waker_, napi_tsfn_abort);
  engine.shutDown();
}

std::shared_ptr<Device> Session::openDevice(std::shared_ptr<Backend> backend,
                                            const DeviceOptions& options) {
  auto device = std::make_shared<Device>(std::move(backend), options, engine.completions());
  device->collectGarbage = [this] { resources.collectGarbage(); };
  return device;
}

Device& Session::hostDevice() {
  if (!hostDevice_) {
    hostDevice_ =
        openDevice(std::make_shared<CpuBackend>(false, 0), {kMiB, threads_, kDefaultQueueDepth});
  }
  return *hostDevice_;
}

void Session::sleep(Napi::Function wake) {
  watcher_->watch(engine.awaitedFences());
  wake_ = Napi::Persistent(wake);
  napi_ref_threadsafe_function(env, waker_);
}

void Session::stopSleeping() {
  if (wake_.IsEmpty()) return;
  watcher_->watch({});
  wake_.Reset();
  napi_unref_threadsafe_function(env, waker_);
}

Napi::Object Session::toJs(const Error& error) const {
  const auto text = [&](const std::string& value) { return Napi::String::New(env, value); };
  return errorClass_.New({text(error.code), text(error.message),
                          error.field.empty() ? env.Undefined() : text(error.field),
                          error.index < 0
                              ? env.Undefined()
                              : Napi::Number::New(env, static_cast<double>(error.index))});
}

}  // namespace m3d
