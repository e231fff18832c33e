#include "platform/library.h"

#include <dlfcn.h>

namespace m3d {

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
