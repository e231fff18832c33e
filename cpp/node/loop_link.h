// How other threads reach the JavaScript thread.
#pragma once

#include <napi.h>

#include <memory>
#include <mutex>
#include <vector>

namespace m3d {

class LoopLink : public std::enable_shared_from_this<LoopLink> {
 public:
  explicit LoopLink(Napi::Env env);

  // Holds the event loop open, and has `callback` called after the next `wake`.
  void sleep(Napi::Function callback);
  void stopSleeping();
  // Keeps an object alive until the result is released, which any thread may do.
  std::shared_ptr<void> keep(Napi::Object object);
  // Call before the environment ends.
  void close();

  // From any thread.
  void wake();

 private:
  void deleteReleased();

  const Napi::Env env_;
  // Held only while asleep: an idle session keeps no JavaScript alive.
  Napi::FunctionReference callback_;

  std::mutex mutex_;
  napi_threadsafe_function waker_ = nullptr;  // Null once closed.
  std::vector<napi_ref> released_;
};

}  // namespace m3d
