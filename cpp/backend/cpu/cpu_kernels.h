// What a GPU's copy engine and kernel do, on the calling thread.
#pragma once

#include "backend/backend.h"

namespace m3d {

void runOnCpu(const PitchedCopy& copy);
void runOnCpu(const Launch& launch);
void runTableOnCpu(uint64_t address, uint32_t tasks, uint32_t sharedBytes);

}  // namespace m3d
