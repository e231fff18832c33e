// Gives memory back to the driver, in the background and without stalling copies.
//
// The driver's ordinary frees wait for all work on the GPU, other libraries' too, and meanwhile
// hold up every thread's calls.
#pragma once

#include "backend/allocation.h"
#include "backend/cuda/driver.h"
#include "backend/reclaimer.h"

namespace m3d::cuda {

// It must not be destroyed once it has been used.
class Releaser {
 public:
  // `isIdle` tells whether the GPU is, and may block.
  Releaser(uint64_t totalBytes, std::function<bool()> isIdle)
      : totalBytes_(totalBytes), isIdle_(std::move(isIdle)) {}

  // Between these two it may be used. No release may be pending at either.
  void attach(Handle context) { context_ = context; }
  void detach();

  // Frees device memory that no work can be using, and then calls `freed`.
  void freeUnused(Pointer address, uint64_t bytes, std::function<void()> freed);
  // Runs `release` once the GPU is idle, or too much memory is waiting for that.
  void whenIdle(Kind kind, uint64_t bytes, std::function<void()> release);
  // Like `whenIdle`, but with no context current, so that `close` may release that.
  void closeWhenIdle(std::function<void()> close) { whenIdle_.post(std::move(close)); }
  void flush();

  uint64_t unfreedDeviceBytes() const { return unfreedDeviceBytes_; }

 private:
  void post(Reclaimer& reclaimer, Kind kind, uint64_t bytes, std::function<void()> release);
  bool mayFree() const;

  Handle context_ = 0;
  const uint64_t totalBytes_;
  const std::function<bool()> isIdle_;
  Handle stream_ = 0;  // For the thread of `atOnce_`.
  std::atomic<uint64_t> unfreedDeviceBytes_ = 0;
  std::atomic<uint64_t> unfreedHostBytes_ = 0;
  Reclaimer atOnce_;
  Reclaimer whenIdle_{[this] { return mayFree(); }};
};

}  // namespace m3d::cuda
