#include <algorithm>

#include "geometry/range_map.h"
#include "geometry/tiling.h"
#include "support.h"

namespace m3d::test {

TEST_CASE("normalize keeps the copy, sorts its axes and leaves none to merge") {
  Random random;
  for (int round = 0; round < 400; ++round) {
    const Layout drawn = randomLayout(random, kArena, kArena);
    const Side side = kSides[round % 2];
    Layout layout = drawn;
    layout.normalize(side);
    INFO(drawn.toString(), " became ", layout.toString());
    REQUIRE(movesOf({layout}) == movesOf({drawn}));

    Axis inner{layout.run, {1, 1}};
    for (int a = 0; a < layout.rank; inner = layout.axes[a++]) {
      const auto& [size, stride] = layout.axes[a];
      REQUIRE(size > 1);
      // Broadcast axes come last.
      REQUIRE(
          (stride[side] == 0 || (inner.stride[side] > 0 && stride[side] >= inner.stride[side])));
      const auto length = static_cast<int64_t>(inner.size);
      REQUIRE(stride != std::array{inner.stride[kSrc] * length, inner.stride[kDst] * length});
    }
  }
}

TEST_CASE("a layout's range runs from its lowest byte to its highest") {
  Random random;
  for (int round = 0; round < 400; ++round) {
    const Layout layout = randomLayout(random, kArena, kArena);
    Range seen{UINT64_MAX, 0};
    forEachByte(layout, [&](uint64_t src, uint64_t) {
      seen = {std::min(seen.begin, src), std::max(seen.end, src + 1)};
    });
    INFO(layout.toString());
    REQUIRE(layout.range(kSrc).begin == seen.begin);
    REQUIRE(layout.range(kSrc).end == seen.end);
  }
}

TEST_CASE("Tiling moves each byte once, in tiles within the limit") {
  Random random;
  for (int round = 0; round < 300; ++round) {
    Layout whole = randomLayout(random, {0, 8 * kKiB}, {0, 8 * kKiB});
    whole.normalize(kSides[round % 2]);
    const uint64_t limit = random.between(1, uint64_t{1} << random.between(2, 12));
    INFO(whole.toString(), " in tiles of ", limit);
    const Tiling tiling(whole, limit);
    std::vector<Layout> tiles;
    for (uint64_t index = 0; index < tiling.count(); ++index) tiles.push_back(tiling.tile(index));
    REQUIRE(std::ranges::all_of(
        tiles, [&](const Layout& tile) { return tile.bytes() > 0 && tile.bytes() <= limit; }));
    REQUIRE(movesOf(tiles) == movesOf({whole}));
  }
}

TEST_CASE("RangeMap answers as an array of stamps does") {
  Random random;
  RangeMap map;
  std::array<uint64_t, 256> stamps{};
  uint64_t latest = 0;
  uint64_t floor = 0;  // It only rises, because a query may forget the stamps up to it.
  for (int step = 0; step < 5000; ++step) {
    const uint64_t begin = random.below(stamps.size());
    const uint64_t end = std::min<uint64_t>(begin + random.between(1, 40), stamps.size());
    if (random.oneIn(2)) {
      map.stamp({begin, end}, ++latest);
      std::fill(stamps.begin() + begin, stamps.begin() + end, latest);
      continue;
    }
    if (random.oneIn(10)) floor = random.between(floor, latest);
    if (random.oneIn(50)) map.forgetUpTo(floor);
    CAPTURE(step);
    REQUIRE(map.hasAfter({begin, end}, floor) ==
            (*std::max_element(stamps.begin() + begin, stamps.begin() + end) > floor));
  }
  map.forgetUpTo(latest);
  CHECK(map.size() == 0);
}

}  // namespace m3d::test
