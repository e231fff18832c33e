// A device's pinned staging area, handed out in slots.
//
// Streams that find it full are served by priority, and then first come, first served. Slots that
// may stay taken for long are limited: a stream's to what it leaves free, in case it stalls, and
// those of borrowed memory, which wait for the event loop, to half of the area.
#pragma once

#include <map>
#include <optional>

#include "copy/memory.h"
#include "geometry/layout.h"
#include "runtime/run_queue.h"

namespace m3d {

class Staging {
 public:
  using Place = std::pair<int, uint64_t>;  // Priority, arrival.
  struct Need {
    Place place;
    uint64_t bytes;
    bool borrows;
  };
  enum class Answer : uint8_t { kGranted, kWaitInLine, kWaitForOwnSlots };

  // Returns its bytes when destroyed.
  class Slot {
   public:
    Slot(Staging& staging, uint64_t& held, Range place, bool borrows);
    Slot(const Slot&) = delete;
    ~Slot();

    const uint64_t address;
    const uint64_t bytes;

   private:
    Staging& staging_;
    uint64_t& held_;
    const bool borrows_;
  };

  explicit Staging(std::shared_ptr<Allocation> pinned);

  Memory& memory() { return memory_; }
  // The chunk size for a transfer of `bytes`, whose `hostSide` host threads read or write.
  uint64_t bestChunkBytes(uint64_t bytes, Side hostSide) const;
  // That size, made smaller as the area fills up. `held` tallies the slots of one lane.
  uint64_t fittingChunkBytes(uint64_t best, uint64_t held) const;

  Answer ask(const Need& need, uint64_t held) const;
  // `waiter` is woken when it is worth asking again.
  void joinLine(const Need& need, Task& waiter);
  void leaveLine(const Place& place);
  // Call it once a need of at least `bytes` has been granted.
  std::unique_ptr<Slot> take(uint64_t& held, uint64_t bytes, Side hostSide, bool borrows = false);

 private:
  bool isLineOpen(bool borrows) const { return !borrows || borrowedBytes_ < memory_.size / 2; }
  uint64_t largestGap() const;
  std::optional<uint64_t> carve(uint64_t bytes, uint64_t from);
  void wakeFirstInLine();

  Memory memory_;
  std::map<uint64_t, uint64_t> gaps_;  // Address to size.
  uint64_t freeBytes_;
  uint64_t nextDownload_ = 0;
  uint64_t borrowedBytes_ = 0;
  std::array<std::map<Place, Task*>, 2> lines_;  // By Need::borrows.
};

}  // namespace m3d
