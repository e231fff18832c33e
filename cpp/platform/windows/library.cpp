#include "platform/library.h"

#include <windows.h>

#include <system_error>

namespace m3d {

bool hasNvidiaGpu() { return GetModuleHandleA("nvcuda.dll") != nullptr; }

// The default search would also take a file of that name from the working directory.
void* openCudaDriver() {
  return LoadLibraryExA("nvcuda.dll", nullptr, LOAD_LIBRARY_SEARCH_SYSTEM32);
}

std::string libraryError() {
  const auto code = static_cast<int>(GetLastError());
  return "nvcuda.dll: " + std::system_category().message(code);
}

void* findSymbol(void* library, const char* name) {
  const auto module =
      library != nullptr ? static_cast<HMODULE>(library) : GetModuleHandleA(nullptr);
  return reinterpret_cast<void*>(GetProcAddress(module, name));
}

void keepThisLibraryLoaded() {
  HMODULE self = nullptr;
  GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                     reinterpret_cast<const char*>(&keepThisLibraryLoaded), &self);
}

}  // namespace m3d
