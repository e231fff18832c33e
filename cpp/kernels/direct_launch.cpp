// Cuts a conversion into the lanes of convertDirectly (convert.h). Neighbouring threads take
// neighbouring elements of the destination, and each then takes equal steps along one axis.
#include <algorithm>

#include "kernels/launch.h"

namespace m3d {
namespace {

constexpr uint64_t kPixelBytes = 16;

// The first axis that leaves enough threads side by side, or else the longest. -1 if there is none.
int laneAxisOf(const Layout& layout) {
  constexpr uint64_t kEnough = 8192;
  int longest = -1;
  uint64_t elements = 1;
  for (int a = 0; a < layout.rank; ++a) {
    const uint64_t size = layout.axes[a].size;
    elements *= size;
    if (a == layout.elements.channelAxis) continue;
    if (elements >= kEnough && size >= 8) return a;
    if (longest < 0 || size > layout.axes[longest].size) longest = a;
  }
  return longest;
}

}  // namespace

bool shapeDirectConversion(Launch& launch, const Layout& layout, const KernelEnds& ends) {
  const auto isOnDevice = [](const KernelEnd& end) {
    return end.access == kernel::Access::kLinear && !end.overLink;
  };
  const int along = laneAxisOf(layout);
  if (tuning::directConversion() == 0 || along < 0 || !std::ranges::all_of(ends, isOnDevice))
    return false;
  // Pixels may be taken apart, but a warp must not read many distant rows.
  if (layout.transposes() && magnitude(layout.axes[0].stride[kSrc]) > kPixelBytes) return false;

  uint64_t inside = 1;
  for (int a = 0; a < along; ++a) inside *= layout.axes[a].size;
  const auto& [length, stride] = layout.axes[along];
  // Two rounds of convertLane.
  const uint64_t mostTurns = launch.convert.isWide != 0 ? 16 : 32;
  const uint64_t lanes =
      std::max<uint64_t>(std::min(kernel::kThreads / inside, length / mostTurns), 1);
  const auto isNear = [&](int64_t step) { return magnitude(step) <= INT32_MAX / lanes; };
  if (!std::ranges::all_of(stride, isNear)) return false;
  const uint64_t groups = ceilDiv(length, lanes * mostTurns);
  const uint64_t turns = ceilDiv(length, lanes * groups);

  launch.permute = {};
  const auto addWhole = [&](int a) {
    addCut(launch, layout.axes[a], 1, a == layout.elements.channelAxis);
  };
  // Axes that share the source's sectors come early, so that those are still in the cache.
  const auto sharesSectors = [&](int a) {
    return magnitude(layout.axes[a].stride[kSrc]) < kSectorBytes;
  };
  for (int a = 0; a < along; ++a) addWhole(a);
  if (lanes > 1) addCut(launch, {lanes, stride}, 1);
  for (int a = along + 1; a < layout.rank; ++a) {
    if (sharesSectors(a)) addWhole(a);
  }
  addCut(launch, layout.axes[along], lanes * turns);
  for (int a = along + 1; a < layout.rank; ++a) {
    if (!sharesSectors(a)) addWhole(a);
  }
  addAxis(launch.permute.lanes, {lanes, stride});
  launch.permute.turns = turns;
  launch.shape.mode = kernel::Mode::kConvertDirect;
  launch.at = {layout.address[kSrc], layout.address[kDst]};
  launch.blocks = ceilDiv(launch.shape.walk.items, kernel::kThreads);
  return true;
}

}  // namespace m3d
