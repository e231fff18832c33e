// A device's pinned staging area, and the cutting of copies into chunks that fit it.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>

#include "copy/copy.h"

namespace m3d {

class Staging {
 public:
  // Returns its bytes when destroyed.
  class Slot {
   public:
    Slot(Staging& staging, uint64_t address, uint64_t bytes, uint64_t& held);
    Slot(const Slot&) = delete;
    ~Slot();

    const uint64_t address;
    const uint64_t bytes;

   private:
    Staging& staging_;
    uint64_t& held_;
  };

  explicit Staging(std::shared_ptr<Allocation> pinned);

  Memory& memory() { return memory_; }
  // How large to make the chunks of a copy that starts now.
  uint64_t chunkBytesFor(uint64_t copyBytes, Side hostSide) const;
  // Null if there is no room for now. `held` tallies one stream's slots: a stream never holds more
  // than it leaves, so a stalled one cannot starve the rest.
  std::unique_ptr<Slot> take(uint64_t bytes, Side hostSide, uint64_t& held);

 private:
  std::optional<uint64_t> carve(uint64_t bytes, uint64_t from);

  Memory memory_;
  std::map<uint64_t, uint64_t> gaps_;  // Address to size.
  uint64_t freeBytes_;
  uint64_t nextDownload_ = 0;
};

// Tiles of one or more copies, back to back.
struct Chunk {
  Vector<Copy> tiles;
  uint64_t bytes = 0;

  // The halves of the tiles between `side` and the chunk's place in a slot.
  Vector<Copy> via(Side side, Memory& staging, uint64_t address) const;
};

class Chunker {
 public:
  // A chunk holds bytes in the order of `order`, whose half is then a plain run of rows.
  Chunker(std::span<const Copy> copies, Side order, uint64_t chunkBytes);

  bool done() const { return copies_.empty(); }
  Chunk next();

 private:
  std::span<const Copy> copies_;
  Side order_;
  uint64_t chunkBytes_;
  std::optional<Tiling> tiling_;
  uint64_t tile_ = 0;
};

}  // namespace m3d
