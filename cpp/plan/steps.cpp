#include "plan/steps.h"

#include "plan/coalesce.h"
#include "plan/waves.h"

namespace m3d {
namespace {

void addWave(Steps& steps, std::span<const Copy> wave, const Router& router) {
  const bool batched = wave.size() > 1;
  uint64_t waveBytes = 0;
  for (const Copy& copy : wave) waveBytes += copy.layout.bytes();

  // The steps that are still taking copies, as indices: a table, uploads, downloads, host copies.
  std::array<std::optional<size_t>, 4> open;
  for (const Copy& copy : wave) {
    const Choice choice = router.choose(copy, batched);
    const bool tabled =
        batched && choice.route == Route::kKernel && copy.layout.bytes() <= tuning::kBatchedBytes;
    std::optional<size_t> alone;
    std::optional<size_t>& index = tabled                           ? open[0]
                                   : choice.route == Route::kStaged ? open[1 + choice.hostSide]
                                   : choice.route == Route::kHost   ? open[3]
                                                                    : alone;
    if (!index) {
      index = steps.size();
      steps.push_back({choice.route, choice.hostSide, {}, {}});
      if (tabled) steps.back().table = std::make_unique<LaunchTable>(waveBytes);
    }
    Step& step = steps[*index];
    step.count(copy);
    if (tabled) {
      step.table->add(copy);
      if (step.table->isFull()) index.reset();
    } else {
      step.copies.push_back(copy);
    }
  }
}

}  // namespace

void Step::count(const Copy& copy) {
  bytes += copy.layout.bytes();
  for (const Memory* memory : copy.memory) {
    touchesHost |= memory != nullptr && memory->isHostVisible();
  }
}

Steps planSteps(std::span<const Copy> copies, const Router& router) {
  if (copies.size() == 1) return planIndependent(copies, router);
  Steps steps;
  for (const auto wave : waves(copies)) addWave(steps, coalesce(wave), router);
  return steps;
}

Steps planIndependent(std::span<const Copy> copies, const Router& router) {
  Steps steps;
  addWave(steps, copies, router);
  return steps;
}

}  // namespace m3d
