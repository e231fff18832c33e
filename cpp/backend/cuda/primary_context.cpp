#include "backend/cuda/primary_context.h"

#include "backend/cuda/gpu_info.h"
#include "base/tuning.h"

namespace m3d::cuda {

PrimaryContext::PrimaryContext(int ordinal)
    : ordinal_(ordinal),
      releaser_(describeGpu(ordinal).totalBytes, [this] { return module_.isGpuIdle(); }) {}

PrimaryContext::Lease PrimaryContext::lease(int ordinal) {
  static auto& mutex = *new std::mutex;
  static auto& contexts = *new std::map<int, PrimaryContext*>;
  std::unique_lock lock(mutex);
  PrimaryContext*& context = contexts[ordinal];
  if (context == nullptr) context = new PrimaryContext(ordinal);
  lock.unlock();
  context->beginLease();
  return {context, [](PrimaryContext* leased) { leased->endLease(); }};
}

void PrimaryContext::retainForever() { beginLease(); }

void PrimaryContext::beginLease() {
  const std::lock_guard lock(mutex_);
  if (handle_ == 0) retain();
  ++leases_;
}

// The grace keeps a loop that opens and disposes from making a context each time.
void PrimaryContext::endLease() {
  const std::lock_guard lock(mutex_);
  if (--leases_ > 0) return;
  hostReclaimer().postAt(Clock::now() + Micros(tuning::cacheMicros()),
                         [this, epoch = ++epoch_] { releaseIfUnusedSince(epoch); });
}

void PrimaryContext::releaseIfUnusedSince(uint64_t epoch) {
  if (const std::lock_guard lock(mutex_); !isUnusedSince(epoch)) return;
  // Unloading waits for another library's work as a free does, and a lease may begin meanwhile.
  releaser_.closeWhenIdle([this, epoch] {
    const std::lock_guard lock(mutex_);
    if (isUnusedSince(epoch)) release();
  });
}

// This and `release` run with the mutex held.
void PrimaryContext::retain() {
  Handle retained = 0;
  check(driver().cuDevicePrimaryCtxRetain(&retained, deviceAt(ordinal_)), "open the GPU");
  handle_ = retained;
  releaser_.attach(handle_);
  try {
    // Without this ability, as under WSL, the host may touch managed memory only after the driver
    // itself has waited.
    if (deviceAttribute(ordinal_, kConcurrentManagedAccess) != 0) {
      Pointer flags = 0;
      check(Current(handle_)->cuMemHostAlloc(&flags, sizeof(CompletionFlags), kPortableAndMapped),
            "allocate pinned memory");
      flags_ = new (reinterpret_cast<void*>(flags)) CompletionFlags;
    }
    // The compiler's thread has a lease of its own.
    if (!module_.load(handle_) && module_.compile(handle_, [this] { endLease(); })) ++leases_;
  } catch (...) {
    release();
    throw;
  }
}

// Each part is freed by itself, since another library may keep the context.
void PrimaryContext::release() {
  module_.unload(handle_);
  releaser_.detach();
  for (const auto& [priority, streams] : std::exchange(spareStreams_, {})) {
    for (const Handle stream : streams) Current(handle_)->cuStreamDestroy_v2(stream);
  }
  if (flags_ != nullptr) Current(handle_)->cuMemFreeHost(reinterpret_cast<Pointer>(flags_));
  flags_ = nullptr;
  handle_ = 0;
  if (int device = 0; driver().cuDeviceGet(&device, ordinal_) == 0) {
    driver().cuDevicePrimaryCtxRelease_v2(device);
  }
}

Handle PrimaryContext::takeStream(int priority) {
  const Current cu(handle_);
  const std::lock_guard lock(mutex_);
  auto& spare = spareStreams_[priority];
  Handle stream = 0;
  if (!spare.empty() && cu->cuStreamQuery(spare.back()) == 0) {
    stream = spare.back();
    spare.pop_back();
  } else {
    check(cu->cuStreamCreateWithPriority(&stream, kStreamNonBlocking, priority), "create a stream");
  }
  return stream;
}

void PrimaryContext::returnStream(int priority, Handle stream) {
  const std::lock_guard lock(mutex_);
  spareStreams_[priority].push_back(stream);
}

}  // namespace m3d::cuda
