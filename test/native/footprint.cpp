#include <algorithm>

#include "geometry/footprint_index.h"
#include "support.h"

namespace m3d::test {
namespace {

constexpr int64_t kAmpleBudget = 1 << 24;

struct Drawn {
  Drawn(const Layout& layout, Side side, uint64_t base, uintptr_t space = 0)
      : footprint(layout, side, space, base), bytes(bytesOf(layout, side)) {}

  std::string toString() const {
    return footprint.layout.toString() + " at " + std::to_string(footprint.range().begin) +
           " from " + std::to_string(footprint.base);
  }

  Footprint footprint;
  ByteSet bytes;
};

// A source may hold a byte twice. Bases differ as they do for typed arrays over one buffer.
Drawn draw(Random& random, Side side, uintptr_t space = 0) {
  const Layout layout = randomLayout(random, kArena, kArena);
  return {layout, side, random.oneIn(2) ? kArena.begin : random.below(kArena.begin), space};
}

Drawn drawBox(Random& random) {
  constexpr std::array<int64_t, 3> kStrides{1, 13, 13 * 11};
  Layout box{{kArena.begin, kArena.begin}, 1, 3};
  for (int a = 0; a < 3; ++a) {
    const uint64_t length = std::array{13, 11, 9}[a];
    const uint64_t start = random.below(length);
    box.axes[a] = {random.between(1, length - start), {kStrides[a], kStrides[a]}};
    box.address[kDst] += start * kStrides[a];
  }
  return {box, kDst, kArena.begin};
}

ByteSet difference(const Drawn& a, const Drawn& b, int64_t budget) {
  std::vector<Footprint> parts;
  subtract(a.footprint, b.footprint, budget, parts);
  ByteSet bytes;
  uint64_t total = 0;
  for (const Footprint& part : parts) {
    bytes |= bytesOf(part.layout, kDst);
    total += part.layout.bytes();
  }
  REQUIRE_MESSAGE(total == bytes.count(), "the parts hold a byte twice");
  return bytes;
}

}  // namespace

TEST_CASE("overlaps is exact, and errs towards true on a spent budget") {
  Random random;
  int interleaved = 0;
  for (int round = 0; round < 10'000; ++round) {
    const Drawn a = draw(random, kSides[round % 2]);
    const Drawn b = draw(random, kDst);
    INFO(a.toString(), " and ", b.toString());
    const bool shares = (a.bytes & b.bytes).any();
    int64_t ample = kAmpleBudget;
    REQUIRE(overlaps(a.footprint, b.footprint, ample) == shares);
    if (shares) {
      int64_t spent = round % 3;
      REQUIRE(overlaps(a.footprint, b.footprint, spent));
      REQUIRE(mayOverlap(a.footprint, b.footprint));
    }
    interleaved += !shares && a.footprint.range().meets(b.footprint.range());
  }
  CHECK_MESSAGE(interleaved > 100, "too few cases that address ranges cannot decide");
}

TEST_CASE("footprints in different spaces never overlap") {
  const Layout row{{64, 64}, 100};
  int64_t budget = kAmpleBudget;
  CHECK_FALSE(mayOverlap({row, kDst, 1, 0}, {row, kDst, 2, 0}));
  CHECK_FALSE(overlaps({row, kDst, 1, 0}, {row, kDst, 2, 0}, budget));
}

TEST_CASE("boxes of one volume are compared exactly") {
  Random random;
  for (int round = 0; round < 3000; ++round) {
    const Drawn a = drawBox(random);
    const Drawn b = drawBox(random);
    INFO(a.toString(), " and ", b.toString());
    const bool shares = (a.bytes & b.bytes).any();
    int64_t budget = kAmpleBudget;
    REQUIRE(overlaps(a.footprint, b.footprint, budget) == shares);
    // The quick test needs boxes that show both of the volume's strides.
    if (a.footprint.layout.rank == 2 && b.footprint.layout.rank == 2) {
      REQUIRE(mayOverlap(a.footprint, b.footprint) == shares);
    }
    REQUIRE((difference(a, b, kAmpleBudget) == (a.bytes & ~b.bytes)));
  }
}

TEST_CASE("subtract is exact, and takes too little on a spent budget") {
  Random random;
  for (int round = 0; round < 3000; ++round) {
    const Drawn a = draw(random, kDst);
    const Drawn b = draw(random, kDst);
    INFO(a.toString(), " less ", b.toString());
    const ByteSet exact = a.bytes & ~b.bytes;
    REQUIRE((difference(a, b, kAmpleBudget) == exact));
    const ByteSet rough = difference(a, b, round % 4);
    REQUIRE((exact & ~rough).none());
    REQUIRE((rough & ~a.bytes).none());
  }
}

TEST_CASE("FootprintIndex visits every overlapping entry once, as entries come and go") {
  using Index = FootprintIndex<size_t>;
  Random random;
  const auto drawAny = [&] {
    return random.oneIn(2) ? drawBox(random)
                           : draw(random, kSides[random.below(2)], random.below(2));
  };
  Index index;
  std::vector<Drawn> entries;
  std::vector<bool> present;
  for (size_t round = 0; round < 300; ++round) {
    const Footprint& added = entries.emplace_back(drawAny()).footprint;
    present.push_back(true);
    index.add(added, round);
    const size_t* equal = index.findEqual(added);
    REQUIRE((equal != nullptr && *equal == round));

    const Drawn query = drawAny();
    std::vector<int> visits(entries.size());
    std::vector<bool> kept = present;
    index.visitNear(query.footprint, [&](const Index::Entry& entry) {
      ++visits[entry.value];
      if (!random.oneIn(50)) return Index::Verdict::kKeep;
      kept[entry.value] = false;
      return Index::Verdict::kErase;
    });
    for (size_t at = 0; at < entries.size(); ++at) {
      const bool mayVisit = present[at] && entries[at].footprint.space == query.footprint.space;
      const bool mustVisit = mayVisit && (entries[at].bytes & query.bytes).any();
      if (visits[at] >= int{mustVisit} && visits[at] <= int{mayVisit}) continue;
      FAIL(visits[at], " visits to ", entries[at].toString(), " for ", query.toString());
    }
    present = kept;
    REQUIRE(index.size() == std::count(present.begin(), present.end(), true));
  }
  index.eraseIf([](size_t) { return true; });
  CHECK(index.size() == 0);
}

}  // namespace m3d::test
