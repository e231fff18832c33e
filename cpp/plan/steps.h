// The planner's output: what one stream does, in order.
#pragma once

#include <span>

#include "plan/route.h"

namespace m3d {

// Copies that take one route and do not depend on each other.
struct Step {
  Route route;
  Side hostSide = kSrc;
  Vector<Copy> copies;  // One for kDirect, and for kKernel without a table.
  std::unique_ptr<LaunchTable> table;
  uint64_t bytes = 0;
  bool touchesHost = false;

  void count(const Copy& copy);
};

using Steps = Vector<Step>;

// No copy may overlap itself.
Steps planSteps(std::span<const Copy> copies, const Router& router);
Steps planIndependent(std::span<const Copy> copies, const Router& router);

}  // namespace m3d
