// Keeps released memory for the next allocation of about its size. The driver takes a fraction of a
// millisecond to allocate, far longer for pinned memory, and may stall every stream to free.
//
// A block is freed after a second unused, when the cache is over its limit, or when memory is
// short.
#pragma once

#include <list>
#include <map>
#include <mutex>

#include "backend/backend.h"
#include "base/clock.h"

namespace m3d {

// Any thread may use it.
class CachingAllocator : public std::enable_shared_from_this<CachingAllocator> {
 public:
  static std::shared_ptr<CachingAllocator> create(std::shared_ptr<Backend> backend);
  // Empties the caches of every device in the process, which may share a GPU or the host's memory.
  static void emptyAll();

  // `zeroed` says that the caller will zero the result, unless that `isZero`.
  std::shared_ptr<Allocation> allocate(Kind kind, uint64_t bytes, bool zeroed);
  uint64_t cachedBytes(Kind kind) const;
  uint64_t cachedBytes() const;
  // Empties the cache, and keeps nothing from now on.
  void close();

 private:
  struct Block {
    std::shared_ptr<Allocation> allocation;
    uint64_t capacity = 0;
  };
  struct Cached;
  using ByAge = std::list<Cached>;
  using BySize = std::multimap<uint64_t, ByAge::iterator>;
  struct Cached {
    Block block;
    Deadline expiry;
    BySize::iterator bySize;
  };
  // The blocks of one kind.
  struct FreeList {
    Block remove(ByAge::iterator cached);

    ByAge byAge;
    BySize bySize;
    uint64_t bytes = 0;
    uint64_t limit = 0;
  };

  explicit CachingAllocator(std::shared_ptr<Backend> backend);

  Block take(Kind kind, uint64_t bytes);
  void keep(Block block);
  void freeExpired(Deadline now);
  void scheduleExpiry();

  const std::shared_ptr<Backend> backend_;
  mutable std::mutex mutex_;
  std::array<FreeList, kKindNames.size()> freeLists_;
  bool expiryScheduled_ = false;
};

}  // namespace m3d
