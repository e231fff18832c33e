#include "node/loop_link.h"

#include <utility>

namespace m3d {

LoopLink::LoopLink(Napi::Env env) : env_(env) {
  // Node passes no environment for the calls that are left when the link has been closed.
  const auto onWake = [](napi_env env, napi_value, void* context, void*) {
    if (env == nullptr) return;
    auto& self = *static_cast<LoopLink*>(context);
    self.deleteReleased();
    const Napi::Function callback = self.callback_.Value();
    // It fails only while the thread is being terminated.
    if (!callback.IsEmpty()) {
      napi_call_function(env, Napi::Env(env).Undefined(), callback, 0, nullptr, nullptr);
    }
  };
  NAPI_THROW_IF_FAILED_VOID(env, napi_create_threadsafe_function(
                                     env, nullptr, nullptr, Napi::String::New(env, "cuda-memcpy3d"),
                                     0, 1, nullptr, nullptr, this, onWake, &waker_));
  napi_unref_threadsafe_function(env, waker_);
}

void LoopLink::sleep(Napi::Function callback) {
  callback_ = Napi::Persistent(callback);
  napi_ref_threadsafe_function(env_, waker_);
}

void LoopLink::stopSleeping() {
  if (callback_.IsEmpty()) return;
  callback_.Reset();
  napi_unref_threadsafe_function(env_, waker_);
}

void LoopLink::wake() {
  const std::lock_guard lock(mutex_);
  if (waker_ != nullptr) napi_call_threadsafe_function(waker_, nullptr, napi_tsfn_nonblocking);
}

std::shared_ptr<void> LoopLink::keep(Napi::Object object) {
  deleteReleased();
  napi_ref reference = nullptr;
  NAPI_THROW_IF_FAILED(env_, napi_create_reference(env_, object, 1, &reference), nullptr);
  return {reference, [self = shared_from_this()](napi_ref released) {
            {
              const std::lock_guard lock(self->mutex_);
              self->released_.push_back(released);
            }
            self->wake();
          }};
}

void LoopLink::deleteReleased() {
  const std::lock_guard lock(mutex_);
  for (napi_ref reference : std::exchange(released_, {})) napi_delete_reference(env_, reference);
}

void LoopLink::close() {
  deleteReleased();
  callback_.Reset();
  const std::lock_guard lock(mutex_);
  napi_release_threadsafe_function(std::exchange(waker_, nullptr), napi_tsfn_abort);
}

}  // namespace m3d
