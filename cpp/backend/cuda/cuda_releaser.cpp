#include "backend/cuda/cuda_releaser.h"

#include "platform/pages.h"

namespace m3d::cuda {

void Releaser::detach() {
  if (stream_ != 0) Current(context_)->cuStreamDestroy_v2(stream_);
  context_ = stream_ = 0;
}

// A stream-ordered free takes memory from cuMemAlloc too, and waits for its own stream alone.
void Releaser::freeUnused(Pointer address, uint64_t bytes, std::function<void()> freed) {
  post(atOnce_, Kind::kDevice, bytes, [=, this, freed = std::move(freed)] {
    if (stream_ == 0) driver().cuStreamCreateWithPriority(&stream_, kStreamNonBlocking, 0);
    if (stream_ != 0 && driver().cuMemFreeAsync(address, stream_) == 0) {
      driver().cuStreamSynchronize(stream_);
      return freed();
    }
    // Some systems have no stream-ordered allocator.
    whenIdle(Kind::kDevice, bytes, [=] {
      driver().cuMemFree_v2(address);
      freed();
    });
  });
}

void Releaser::whenIdle(Kind kind, uint64_t bytes, std::function<void()> release) {
  post(whenIdle_, kind, bytes, std::move(release));
}

void Releaser::flush() {
  atOnce_.flush();
  whenIdle_.flush();
}

void Releaser::post(Reclaimer& reclaimer, Kind kind, uint64_t bytes,
                    std::function<void()> release) {
  auto& unfreed = kind == Kind::kPinned ? unfreedHostBytes_ : unfreedDeviceBytes_;
  // Even an object without memory of its own must count towards the limit.
  bytes = std::max(bytes, kPageBytes);
  unfreed += bytes;
  reclaimer.post([this, &unfreed, bytes, release = std::move(release)] {
    const Current current(context_);
    release();
    unfreed -= bytes;
  });
}

bool Releaser::mayFree() const {
  constexpr uint64_t kUnfreedShare = 16;
  return isIdle_() || unfreedDeviceBytes_ > totalBytes_ / kUnfreedShare ||
         unfreedHostBytes_ > physicalMemoryBytes() / kUnfreedShare;
}

}  // namespace m3d::cuda
