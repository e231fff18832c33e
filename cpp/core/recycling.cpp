#include "core/recycling.h"

#include <array>
#include <bit>
#include <utility>

#include "core/tuning.h"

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

struct Shelves {
  ~Shelves() { clear(); }

  void clear() {
    for (Block*& first : bySize) {
      while (first != nullptr) ::operator delete(std::exchange(first, first->next));
    }
    keptBytes = 0;
  }

  std::array<Block*, 65> bySize{};  // By power of two.
  size_t keptBytes = 0;
};

thread_local Shelves shelves;

int shelfOf(size_t bytes) { return static_cast<int>(std::bit_width((bytes - 1) | 31)); }

}  // namespace

void* takeBlock(size_t bytes) {
  const int shelf = shelfOf(bytes);
  Shelves& mine = shelves;
  Block*& first = mine.bySize[shelf];
  if (first == nullptr) return ::operator new(size_t{1} << shelf);
  mine.keptBytes -= size_t{1} << shelf;
  return std::exchange(first, first->next);
}

void returnBlock(void* block, size_t bytes) {
  const int shelf = shelfOf(bytes);
  const size_t size = size_t{1} << shelf;
  if (size > kMaxKeptBytes / 2) return ::operator delete(block);
  Shelves& mine = shelves;
  // What fills the shelves may be sizes that the program no longer needs.
  if (mine.keptBytes + size > kMaxKeptBytes) mine.clear();
  mine.keptBytes += size;
  mine.bySize[shelf] = new (block) Block{mine.bySize[shelf]};
}

}  // namespace m3d
