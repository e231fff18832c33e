// Finds out whether a GPU is idle, other libraries' work included.
//
// cuCtxSynchronize and cuCtxRecordEvent would invalidate another library's graph capture. Unloading
// a module also waits for all work, but harms no capture and holds up no other thread. Loading one
// does hold them up on a busy GPU, so spare modules are loaded ahead, and replaced when it is idle.
//
// cuda.h promises no such wait. Where there is none the GPU seems idle, and a free may stall.
#pragma once

#include <vector>

#include "backend/cuda/driver.h"
#include "base/clock.h"

namespace m3d::cuda {

// For one thread at a time.
class IdleProbe {
 public:
  // `image` is machine code with a kernel of that name, and must last until `detach`.
  void attach(Handle context, const void* image, const char* kernel);
  void detach();

  // May block while the GPU is busy. After minutes of that no spare is left, and it says yes once.
  bool isIdle();

 private:
  // A load that takes longer has waited for the GPU, and so might each further one.
  static constexpr Micros kLongestLoad{20'000};

  void loadSpares();

  Handle context_ = 0;
  const void* image_ = nullptr;
  const char* kernel_ = nullptr;
  std::vector<Handle> spares_;
  Clock::duration loadTime_ = kLongestLoad;  // The shortest so far.
  int busyAnswers_ = 0;                      // In a row.
  Deadline answerStandsUntil_;
};

}  // namespace m3d::cuda
