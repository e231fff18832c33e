// CU(name, arguments...) calls the driver and throws where it fails.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <stdexcept>
#include <string>

// Loading the driver at run time needs no stub library and lets a newer entry point be absent.
inline void* findSymbol(const char* name) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  void* const symbol = library ? dlsym(library, name) : nullptr;
  if (!symbol) throw std::runtime_error(std::string("no ") + name + " in libcuda.so.1");
  return symbol;
}

inline void check(const char* name, CUresult result) {
  if (result) throw std::runtime_error(name + (" returned " + std::to_string(result)));
}

// Passing `name` on to QUOTE expands it to the versioned symbol that cuda.h selects.
#define QUOTE(name) #name
#define CU(name, ...)                                                                     \
  do {                                                                                    \
    static const auto entry = reinterpret_cast<decltype(&name)>(findSymbol(QUOTE(name))); \
    check(#name, entry(__VA_ARGS__));                                                     \
  } while (false)
