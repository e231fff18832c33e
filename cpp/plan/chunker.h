// Cuts the copies of a transfer into chunks that fit a staging slot.
#pragma once

#include <span>

#include "copy/copy.h"
#include "geometry/tiling.h"

namespace m3d {

// Tiles of one or more copies, back to back.
struct Chunk {
  // The halves of the tiles between `side` and the chunk's place in a slot.
  Vector<Copy> via(Side side, Memory& staging, uint64_t address) const;

  Vector<Copy> tiles;
  uint64_t bytes = 0;
};

class Chunker {
 public:
  // A tile takes up at least this much of a chunk's limit, which bounds the number of tiles.
  static constexpr uint64_t kLeastTileShare = 4 * kKiB;

  // A chunk holds bytes in the order of `order`, whose half is then a plain run of rows.
  Chunker(std::span<const Copy> copies, Side order, uint64_t chunkBytes)
      : copies_(copies), order_(order), chunkBytes_(chunkBytes) {}

  bool done() const { return copies_.empty(); }
  // The copy that the next chunk starts with.
  const Copy& nextCopy() const { return copies_.front(); }
  // `limit` is a power of two from kLeastTileShare to `chunkBytes`.
  Chunk next(uint64_t limit);

 private:
  struct Cursor {
    Tiling tiling;
    uint64_t index = 0;
  };

  void skipTile();

  std::span<const Copy> copies_;
  Side order_;
  uint64_t chunkBytes_;
  // The first copy's tiles, then the tiles of one of those that did not fit a limit, and so on.
  Vector<Cursor> cursors_;
};

}  // namespace m3d
