#include "base/recycling.h"

#include <array>
#include <bit>
#include <utility>

#include "base/tuning.h"

namespace m3d {
namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr size_t kMaxKeptBytes = 0;  // A kept block would hide a use after free.
#else
constexpr size_t kMaxKeptBytes = 32 * kMiB;
#endif

struct Block {
  Block* next;
};

struct FreeLists {
  ~FreeLists() { clear(); }

  void clear() {
    for (Block*& first : bySize) {
      while (first != nullptr) ::operator delete(std::exchange(first, first->next));
    }
    keptBytes = 0;
  }

  std::array<Block*, 65> bySize{};  // By power of two.
  // Taken and not yet returned. A thread that frees what others took would only pile blocks up.
  std::array<size_t, 65> taken{};
  size_t keptBytes = 0;
};

thread_local FreeLists freeLists;

int sizeClassOf(size_t bytes) { return static_cast<int>(std::bit_width((bytes - 1) | 31)); }

}  // namespace

void* takeBlock(size_t bytes) {
  const int sizeClass = sizeClassOf(bytes);
  FreeLists& mine = freeLists;
  ++mine.taken[sizeClass];
  Block*& first = mine.bySize[sizeClass];
  if (first == nullptr) return ::operator new(size_t{1} << sizeClass);
  mine.keptBytes -= size_t{1} << sizeClass;
  return std::exchange(first, first->next);
}

void returnBlock(void* block, size_t bytes) {
  const int sizeClass = sizeClassOf(bytes);
  const size_t size = size_t{1} << sizeClass;
  FreeLists& mine = freeLists;
  if (size > kMaxKeptBytes / 2 || mine.taken[sizeClass] == 0) return ::operator delete(block);
  --mine.taken[sizeClass];
  // The lists may be full of sizes that the program no longer needs.
  if (mine.keptBytes + size > kMaxKeptBytes) mine.clear();
  mine.keptBytes += size;
  mine.bySize[sizeClass] = new (block) Block{mine.bySize[sizeClass]};
}

}  // namespace m3d
