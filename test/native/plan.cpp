#include <algorithm>

#include "backend/heap.h"
#include "plan/chunker.h"
#include "plan/coalesce.h"
#include "plan/waves.h"
#include "support.h"

namespace m3d::test {
namespace {

void runNaively(const Layout& layout, uint64_t dstShift = 0) {
  forEachByte(layout, [&](uint64_t src, uint64_t dst) {
    *reinterpret_cast<char*>(dst + dstShift) = *reinterpret_cast<char*>(src);
  });
}

std::vector<Layout> layoutsOf(std::span<const Copy> copies) {
  std::vector<Layout> layouts;
  for (const Copy& copy : copies) layouts.push_back(copy.layout);
  return layouts;
}

// The 64 bricks of a cube with sides of 16 bytes.
std::vector<Copy> bricks(Memory& src, Memory& dst) {
  std::vector<Copy> copies;
  for (uint64_t brick = 0; brick < 64; ++brick) {
    const uint64_t offset = 4 * (brick % 4 + brick / 4 % 4 * 16 + brick / 16 * 256);
    Layout layout{{src.address + offset, dst.address + offset}, 4, 2};
    layout.axes[0] = {4, {16, 16}};
    layout.axes[1] = {4, {256, 256}};
    copies.push_back({layout, {&src, &dst}});
  }
  return copies;
}

}  // namespace

TEST_CASE("Chunker carries each byte through a slot once, under a limit that varies") {
  constexpr uint64_t kBytes = 128 * kKiB;
  Random random;
  Memory src(allocateOnHeap(Kind::kPageable, kBytes));
  Memory slot(allocateOnHeap(Kind::kPinned, kBytes));
  random.fill(src);
  int cut = 0;
  for (int round = 0; round < 200; ++round) {
    CAPTURE(round);
    Memory dst(allocateOnHeap(Kind::kPageable, kBytes));
    const Memory expected(allocateOnHeap(Kind::kPageable, kBytes));
    std::vector<Copy> copies;
    uint64_t left = 0;
    for (uint64_t count = random.between(1, 5); count > 0; --count) {
      const Layout& layout = copies.emplace_back(randomCopy(random, src, dst)).layout;
      runNaively(layout, expected.address - dst.address);
      left += layout.bytes();
    }

    const uint64_t mostShift = random.below(5);
    Chunker chunker(copies, kSides[round % 2], Chunker::kLeastTileShare << mostShift);
    uint64_t tiles = 0;
    while (!chunker.done()) {
      const uint64_t limit = Chunker::kLeastTileShare << random.between(0, mostShift);
      const Chunk chunk = chunker.next(limit);
      REQUIRE_FALSE(chunk.tiles.empty());
      tiles += chunk.tiles.size();
      REQUIRE(chunk.bytes <= limit);
      REQUIRE(chunk.tiles.size() <= limit / Chunker::kLeastTileShare);
      for (const Copy& half : chunk.via(kSrc, slot, slot.address)) {
        REQUIRE(half.layout.range(kDst).end <= slot.address + chunk.bytes);
        runNaively(half.layout);
        left -= half.layout.bytes();
      }
      for (const Copy& half : chunk.via(kDst, slot, slot.address)) runNaively(half.layout);
    }
    REQUIRE(left == 0);
    REQUIRE(haveSameBytes(dst, expected));
    cut += tiles > copies.size();
  }
  CHECK(cut > 30);
}

TEST_CASE("waves keep the order of the copies, and part any two that depend on each other") {
  Random random;
  // The last is a window across the first two, as a second typed array over one buffer can be.
  std::array<Memory, 5> memories{{{64, 512}, {576, 512}, {1088, 480}, {1568, 480}, {400, 400}}};
  int shared = 0;
  for (int round = 0; round < 1000; ++round) {
    CAPTURE(round);
    std::vector<Copy> copies;
    for (uint64_t count = random.between(2, 16); copies.size() < count;) {
      const uint64_t src = random.below(memories.size());
      const Copy copy = randomCopy(random, memories[src], memories[random.below(memories.size())]);
      // The planner splits those before it makes waves.
      if (!copy.overlapsItself()) copies.push_back(copy);
    }
    const Copy* next = copies.data();
    for (const auto wave : waves(copies)) {
      REQUIRE((wave.data() == next && !wave.empty()));
      next += wave.size();
      shared += wave.size() > 1;
      ByteSet read;
      ByteSet written;
      for (const Copy& copy : wave) {
        const ByteSet reads = bytesOf(copy.layout, kSrc);
        const ByteSet writes = bytesOf(copy.layout, kDst);
        REQUIRE(((reads & written) | (writes & (read | written))).none());
        read |= reads;
        written |= writes;
      }
    }
    REQUIRE((next == copies.data() + copies.size()));
  }
  CHECK(shared > 50);
}

TEST_CASE("the bricks of a volume are one wave, until one is written again") {
  Memory src(4096, 4096);
  Memory dst(8192, 4096);
  std::vector<Copy> copies = bricks(src, dst);
  CHECK(waves(copies).size() == 1);
  copies.push_back(copies[21]);
  const auto cut = waves(copies);
  REQUIRE(cut.size() == 2);
  CHECK(cut[1].size() == 1);
}

TEST_CASE("coalesce joins a whole grid into one copy, and keeps the bytes of any part of it") {
  Random random;
  Memory src(4096, 4096);
  Memory dst(8192, 4096);
  CHECK(coalesce(bricks(src, dst)).size() == 1);
  for (int round = 0; round < 20; ++round) {
    std::vector<Copy> copies = bricks(src, dst);
    std::erase_if(copies, [&](const Copy&) { return random.oneIn(2 + 2 * round); });
    if (round % 2 == 1) std::ranges::reverse(copies);
    CAPTURE(round);
    REQUIRE(movesOf(layoutsOf(coalesce(copies))) == movesOf(layoutsOf(copies)));
  }
}

}  // namespace m3d::test
