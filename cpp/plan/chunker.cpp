#include "plan/chunker.h"

#include <algorithm>
#include <cassert>

namespace m3d {
namespace {

constexpr uint64_t kTileAlignment = 128;

}  // namespace

Vector<Copy> Chunk::via(Side side, Memory& staging, uint64_t address) const {
  Vector<Copy> halves;
  halves.reserve(tiles.size());
  for (const Copy& tile : tiles) {
    halves.push_back(tile.via(side, staging, address));
    address += roundUp(tile.layout.bytes(), kTileAlignment);
  }
  return halves;
}

Chunk Chunker::next(uint64_t limit) {
  assert(std::has_single_bit(limit) && limit >= kLeastTileShare);
  Chunk chunk;
  for (uint64_t used = 0; !done();) {
    Copy tile = copies_.front();
    if (!cursors_.empty()) tile.layout = cursors_.back().tiling.tile(cursors_.back().index);
    tile.layout.normalize(order_);
    const uint64_t bytes = roundUp(tile.layout.bytes(), kTileAlignment);
    const uint64_t room = cursors_.empty() && bytes > chunkBytes_ ? chunkBytes_ : limit;
    if (bytes > room && chunk.tiles.empty()) {
      cursors_.push_back({Tiling(tile.layout, room)});
      continue;
    }
    used += std::max(bytes, kLeastTileShare);
    if (used > limit) break;
    chunk.tiles.push_back(tile);
    chunk.bytes += bytes;
    skipTile();
  }
  return chunk;
}

void Chunker::skipTile() {
  while (!cursors_.empty() && ++cursors_.back().index == cursors_.back().tiling.count()) {
    cursors_.pop_back();
  }
  if (cursors_.empty()) copies_ = copies_.subspan(1);
}

}  // namespace m3d
