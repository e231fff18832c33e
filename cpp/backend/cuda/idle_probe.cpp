#include "backend/cuda/idle_probe.h"

#include <algorithm>

namespace m3d::cuda {
namespace {

constexpr size_t kSpares = 16;
constexpr Clock::duration kIdleWithin = Micros(1000);
// How long an answer stands. Each spare that finds the GPU busy doubles that.
constexpr Micros kShortestInterval{5000};

}  // namespace

void IdleProbe::attach(Handle context, const void* image, const char* kernel) {
  context_ = context;
  image_ = image;
  kernel_ = kernel;
  loadSpares();
}

void IdleProbe::detach() {
  for (const Handle spare : spares_) Current(context_)->cuModuleUnload(spare);
  *this = {};
}

bool IdleProbe::isIdle() {
  if (Clock::now() < answerStandsUntil_) return busyAnswers_ == 0;
  bool idle = true;
  if (!spares_.empty()) {
    const Deadline start = Clock::now();
    Current(context_)->cuModuleUnload(spares_.back());
    spares_.pop_back();
    // A slow driver is slow to load too.
    idle = Clock::now() - start < std::max(kIdleWithin, loadTime_);
  }
  if (idle) loadSpares();
  busyAnswers_ = idle ? 0 : busyAnswers_ + 1;
  answerStandsUntil_ = Clock::now() + kShortestInterval * (1 << busyAnswers_);
  return idle;
}

void IdleProbe::loadSpares() {
  while (image_ != nullptr && spares_.size() < kSpares) {
    const Current cu(context_);
    const Deadline start = Clock::now();
    Handle spare = 0;
    if (cu->cuModuleLoadData(&spare, image_) != 0) return;
    // A lazily loaded module has nothing on the GPU, and so nothing to wait for, until this call.
    Handle function = 0;
    cu->cuModuleGetFunction(&function, spare, kernel_);
    spares_.push_back(spare);
    const Clock::duration time = Clock::now() - start;
    if (time > kLongestLoad) return;
    loadTime_ = std::min(loadTime_, time);
  }
}

}  // namespace m3d::cuda
