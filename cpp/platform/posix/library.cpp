#include "platform/library.h"

#include <dlfcn.h>
#include <unistd.h>

namespace m3d {

// Under WSL any vendor's GPU gives /dev/dxg, but only NVIDIA's driver brings this library.
bool hasNvidiaGpu() {
  const auto exists = [](const char* path) { return access(path, F_OK) == 0; };
  return exists("/dev/nvidiactl") ||
         (exists("/dev/dxg") && exists("/usr/lib/wsl/lib/libcuda.so.1"));
}

void* openCudaDriver() { return dlopen("libcuda.so.1", RTLD_NOW); }

std::string libraryError() { return dlerror(); }

void* findSymbol(void* library, const char* name) {
  return dlsym(library != nullptr ? library : RTLD_DEFAULT, name);
}

void keepThisLibraryLoaded() {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&keepThisLibraryLoaded), &self);
  dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

}  // namespace m3d
