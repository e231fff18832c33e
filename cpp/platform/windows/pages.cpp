#include "platform/pages.h"

#include <windows.h>

namespace m3d {

// These are ordinary pages: Windows gives huge ones only to an account with a special privilege.
uint64_t mapHugePages(uint64_t bytes) {
  const auto address = reinterpret_cast<uint64_t>(
      VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE));
  if (address != 0) touchPages(address, address + bytes);
  return address;
}

void unmapPages(uint64_t address, uint64_t) {
  VirtualFree(reinterpret_cast<void*>(address), 0, MEM_RELEASE);
}

void adviseHugePages(uint64_t, uint64_t, bool) {}

bool isReadable(uint64_t address) {
  uint64_t word = 0;
  return ReadProcessMemory(GetCurrentProcess(), reinterpret_cast<const void*>(address), &word,
                           sizeof(word), nullptr) != 0;
}

}  // namespace m3d
