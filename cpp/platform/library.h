// Dynamic libraries.
#pragma once

#include <string>

namespace m3d {

// Whether the machine has an NVIDIA GPU, usable or not. Call it after `openCudaDriver`.
bool hasNvidiaGpu();
// Null on failure, which `libraryError` then describes.
void* openCudaDriver();
std::string libraryError();

// Null if there is none. A null `library` stands for the program itself.
void* findSymbol(void* library, const char* name);

// Our threads outlive a worker, whose end would otherwise unload the code under them.
void keepThisLibraryLoaded();

}  // namespace m3d
