// A device's pinned staging area, handed out in slots.
//
// Streams that find it full are served by priority, and then first come, first served. A stream
// never holds more than it leaves free, so a stalled one cannot starve the rest.
#pragma once

#include <map>
#include <optional>

#include "copy/memory.h"
#include "geometry/layout.h"
#include "runtime/run_queue.h"

namespace m3d {

class Staging {
  using Place = std::pair<int, uint64_t>;  // In the line of waiting clients: priority, arrival.

 public:
  struct Client {
    const int priority;
    uint64_t heldBytes = 0;
    std::optional<Place> place;
  };

  // Returns its bytes when destroyed.
  class Slot {
   public:
    Slot(Staging& staging, Client& client, uint64_t address, uint64_t bytes);
    Slot(const Slot&) = delete;
    ~Slot();

    const uint64_t address;
    const uint64_t bytes;

   private:
    Staging& staging_;
    Client& client_;
  };

  explicit Staging(std::shared_ptr<Allocation> pinned);

  Memory& memory() { return memory_; }
  // The chunk size for a transfer of `bytes`, whose `hostSide` host threads read or write.
  uint64_t bestChunkBytes(uint64_t bytes, Side hostSide) const;
  // That size, made smaller as the area fills up.
  uint64_t fittingChunkBytes(uint64_t best, const Client& client) const;

  // Whether the client may take a slot of up to `bytes` now. If not, it either holds slots that it
  // will get back, or has joined the line, and then `waiter` is woken when its turn comes.
  bool admits(Client& client, uint64_t bytes, Task& waiter);
  void leaveLine(Client& client);
  std::unique_ptr<Slot> take(Client& client, uint64_t bytes, Side hostSide);

 private:
  uint64_t largestGap() const;
  std::optional<uint64_t> carve(uint64_t bytes, uint64_t from);
  void wakeFirstInLine();

  Memory memory_;
  std::map<uint64_t, uint64_t> gaps_;  // Address to size.
  uint64_t freeBytes_;
  uint64_t nextDownload_ = 0;
  std::map<Place, Task*> line_;
  uint64_t arrivals_ = 0;
};

}  // namespace m3d
