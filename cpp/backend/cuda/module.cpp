#include "backend/cuda/module.h"

#include <utility>

#include "kernel_image.h"
#include "platform/threads.h"

namespace m3d::cuda {

// The fatbin holds no PTX, so the driver refuses it at once where it would have to compile.
bool Module::load(Handle context) {
  if (cubin_.empty()) return kHasFatbin && tryLoad(context, kFatbin) == 0;
  Result result = tryLoad(context, cubin_.data());
  // CUDA_FORCE_PTX_JIT has the driver ignore machine code.
  if (result == kNoBinaryForGpu) result = tryLoad(context, kKernelImage);
  check(result, "load the copy kernels");
  return true;
}

bool Module::compile(Handle context, std::function<void()> done) {
  linker_.emplace(context);
  // Only now is the compiler's library loaded, whose exit handlers must not run under it.
  exitDelay_.emplace();
  compiling_ = true;
  std::thread thread = tryStartThread("m3d compiler", [this, context, done = std::move(done)] {
    compileAndLoad(context);
    done();
  });
  const bool started = thread.joinable();
  started ? thread.detach() : compileAndLoad(context);
  return started;
}

void Module::compileAndLoad(Handle context) {
  keepFailureOf([&] { cubin_ = linker_->compile(kKernelImage); });
  linker_.reset();
  exitDelay_.reset();
  // Loading waits for a busy GPU, which the exit must not do for long.
  const ExitGuard guard;
  if (!cubin_.empty()) keepFailureOf([&] { load(context); });
  compiling_ = false;
}

void Module::keepFailureOf(const std::function<void()>& step) {
  try {
    step();
  } catch (const Error& error) {
    failure_ = error;
  } catch (const std::exception& error) {
    failure_ = outOfHostResources(error);
  }
}

Result Module::tryLoad(Handle context, const void* image) {
  const Current cu(context);
  Handle loaded = 0;
  if (const Result result = cu->cuModuleLoadData(&loaded, image)) return result;
  for (const auto& [function, name] : {std::pair{&kernels_.copySimple, "copySimple"},
                                       {&kernels_.copyOne, "copyOne"},
                                       {&kernels_.copyPermuted, "copyPermuted"},
                                       {&kernels_.copyMany, "copyMany"},
                                       {&kernels_.convertOne, "convertOne"},
                                       {&kernels_.convertMany, "convertMany"}}) {
    if (const Result result = cu->cuModuleGetFunction(function, loaded, name)) {
      cu->cuModuleUnload(loaded);
      return result;
    }
  }
  handle_ = loaded;
  if (image != kKernelImage) idleProbe_.attach(context, image, "copySimple");
  return 0;
}

void Module::unload(Handle context) {
  idleProbe_.detach();
  if (handle_ != 0) Current(context)->cuModuleUnload(std::exchange(handle_, 0));
}

}  // namespace m3d::cuda
