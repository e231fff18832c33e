// Our kernels in one GPU's context: from the fatbin if that has machine code for the GPU, else
// from PTX, which is compiled in the background and once for the process.
#pragma once

#include <atomic>
#include <functional>

#include "backend/cuda/idle_probe.h"
#include "backend/cuda/linker.h"
#include "platform/exit_gate.h"

namespace m3d::cuda {

struct Kernels {
  Handle copySimple;
  Handle copyOne;
  Handle copyPermuted;
  Handle copyMany;
  Handle convertOne;
  Handle convertMany;
};

class Module {
 public:
  // False if there is no machine code for the GPU yet. Then call `compile`.
  bool load(Handle context);
  // Compiles and loads on a thread of its own, which ends by calling `done`. False if no thread
  // could start, so that it has been done here instead.
  bool compile(Handle context, std::function<void()> done);
  void unload(Handle context);

  bool isCompiling() const { return compiling_; }
  // For one thread only. The probe loads this module's machine code, so it has to wait for that.
  bool isGpuIdle() { return !compiling_ && idleProbe_.isIdle(); }
  // Not while it is compiling. Throws if that has failed.
  const Kernels& kernels() const {
    if (handle_ == 0) throw Error(failure_);
    return kernels_;
  }

 private:
  Result tryLoad(Handle context, const void* image);
  void compileAndLoad(Handle context);
  void keepFailureOf(const std::function<void()>& step);

  // While this is set, the rest belongs to the compiling thread.
  std::atomic<bool> compiling_ = false;
  Handle handle_ = 0;
  Kernels kernels_{};
  IdleProbe idleProbe_;
  Error failure_;
  std::vector<char> cubin_;
  std::optional<Linker> linker_;
  std::optional<ExitDelay> exitDelay_;
};

}  // namespace m3d::cuda
