// The CUDA device.
#pragma once

#include "backend/backend.h"

namespace m3d::cuda {

struct GpuInfo {
  std::string name;
  uint64_t totalBytes;
};

GpuInfo describeGpu(int ordinal);
// Like the CUDA runtime, this keeps a GPU's primary context until the process ends.
std::shared_ptr<Backend> openGpu(uint64_t ordinal);

}  // namespace m3d::cuda
