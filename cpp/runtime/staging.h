// A device's pinned staging area, handed out in slots.
//
// Streams that find it full are served by priority, and then first come, first served. Slots that
// may stay taken for long are limited: a stream's to what it leaves free, in case it stalls; those
// of borrowed memory to half of the area; and those of files to three quarters.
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
  // What else a slot may have to wait for.
  enum class Delay : uint8_t { kNone, kEventLoop, kDisk };
  struct Need {
    Place place;
    uint64_t bytes;
    Delay delay;
  };
  enum class Answer : uint8_t { kGranted, kWaitInLine, kWaitForOwnSlots };

  // Returns its bytes when destroyed.
  class Slot {
   public:
    Slot(Staging& staging, uint64_t& held, Range place, Delay delay);
    Slot(const Slot&) = delete;
    ~Slot();

    const uint64_t address;
    const uint64_t bytes;

   private:
    Staging& staging_;
    uint64_t& held_;
    const Delay delay_;
  };

  explicit Staging(std::shared_ptr<Allocation> pinned);

  Memory& memory() { return memory_; }
  // The chunk size for a transfer of `bytes`, whose `hostSide` host threads read or write.
  uint64_t bestChunkBytes(uint64_t bytes, Side hostSide) const;
  // That size, made smaller as the area fills up. `held` tallies the slots of one lane.
  uint64_t fittingChunkBytes(uint64_t best, uint64_t held, Delay delay = Delay::kNone) const;

  Answer ask(const Need& need, uint64_t held) const;
  // `waiter` is woken when it is worth asking again.
  void joinLine(const Need& need, Task& waiter);
  void leaveLine(const Place& place);
  // Call it once a need of at least `bytes` has been granted.
  std::unique_ptr<Slot> take(uint64_t& held, uint64_t bytes, Side hostSide,
                             Delay delay = Delay::kNone);

 private:
  uint64_t shareLeft(Delay delay) const;
  bool isLineOpen(Delay delay) const { return shareLeft(delay) > 0; }
  uint64_t freeBytesFor(Delay delay) const;
  uint64_t largestGap() const;
  std::optional<uint64_t> carve(uint64_t bytes, uint64_t from);
  void wakeFirstInLine();

  Memory memory_;
  std::map<uint64_t, uint64_t> gaps_;  // Address to size.
  uint64_t freeBytes_;
  uint64_t nextDownload_ = 0;
  // By Delay.
  std::array<uint64_t, 3> takenBytes_{};
  std::array<std::map<Place, Task*>, 3> lines_;
};

}  // namespace m3d
