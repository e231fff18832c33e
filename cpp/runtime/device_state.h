// What the streams of one opened device share.
#pragma once

#include "runtime/epochs.h"
#include "runtime/staging.h"

namespace m3d {

inline constexpr uint64_t kDefaultQueueDepth = 131072;

struct DeviceOptions {
  uint64_t stagingBytes;
  uint64_t threads;
  uint64_t maxQueueDepth;
};

class DeviceState : public std::enable_shared_from_this<DeviceState> {
 public:
  DeviceState(std::shared_ptr<Backend> backend, const DeviceOptions& options)
      : backend(std::move(backend)),
        options(options),
        staging(this->backend->allocate(Kind::kPinned, options.stagingBytes)) {}
  ~DeviceState() { delete broken(); }

  // The sticky error that has ended the device, if any. These two need no lock.
  const Error* broken() const { return broken_; }
  void noteError(const Error& error) {
    if (!error.sticky || broken() != nullptr) return;
    const Error* none = nullptr;
    const auto* kept = new Error(error);
    if (!broken_.compare_exchange_strong(none, kept)) delete kept;
  }

  const std::shared_ptr<Backend> backend;
  const DeviceOptions options;
  std::array<std::atomic<uint64_t>, kRouteNames.size()> bytesByRoute{};

  // Under the engine's lock.
  Staging staging;
  Epochs epochs;
  bool brokenStreamsWoken = false;

  // For the JavaScript thread alone.
  std::array<uint64_t, 3> pendingCalls{};  // By Request::Caller.

 private:
  std::atomic<const Error*> broken_ = nullptr;
};

}  // namespace m3d
