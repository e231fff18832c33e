#include "runtime/failed_ranges.h"

#include "support.h"

namespace m3d::test {
namespace {

struct Failures {
  std::shared_ptr<Failure> failOn(uint64_t id, const Copy& copy) {
    auto failure = std::make_shared<Failure>(Failure{{}, id, {copy.footprint(kDst)}});
    ranges.add(failure);
    return failure;
  }

  bool refuses(uint64_t id, const Copy& copy) { return ranges.admit(id, {{copy}, {}}) != nullptr; }

  Memory memory{kArena.begin, 512};
  Memory other{1024, 512};
  const Copy write = wholeCopy(other, memory);
  const Copy read = wholeCopy(memory, other);
  FailedRanges ranges;
};

}  // namespace

TEST_CASE_FIXTURE(Failures, "a copy is refused just when it reads a byte that is still unwritten") {
  Random random;
  int refused = 0;
  int admitted = 0;
  for (int round = 0; round < 40; ++round) {
    ranges = {};
    ByteSet unwritten;
    for (uint64_t id = 1; id <= 16; ++id) {
      INFO("round ", round, ", request ", id);
      const Copy copy = randomCopy(random, random.oneIn(3) ? other : memory, memory);
      if (id % 8 == 1) {
        failOn(id, copy);
        unwritten |= bytesOf(copy.layout, kDst);
        continue;
      }
      const bool depends = (bytesOf(copy.layout, kSrc) & unwritten).any();
      REQUIRE(refuses(id, copy) == depends);
      if (!depends) unwritten &= ~bytesOf(copy.layout, kDst);
      ++(depends ? refused : admitted);
    }
  }
  CHECK(refused > 50);
  CHECK(admitted > 50);
}

TEST_CASE_FIXTURE(Failures, "a failure affects the requests between it and its report") {
  CHECK_FALSE(ranges.mayAffect(1));
  const auto failure = failOn(5, write);
  CHECK(ranges.hasUnreported());
  CHECK_FALSE(refuses(4, read));
  CHECK(ranges.admit(100, {{read}, {}}).get() == failure.get());

  ranges.report(*failure, 8);
  CHECK_FALSE(ranges.hasUnreported());
  CHECK(ranges.mayAffect(8));
  CHECK(refuses(8, read));
  CHECK_FALSE(ranges.mayAffect(9));
  CHECK_FALSE(refuses(9, read));

  ranges.forgetBefore(8);
  CHECK(ranges.size() == 1);
  ranges.forgetBefore(9);
  CHECK(ranges.size() == 0);
}

TEST_CASE_FIXTURE(Failures, "only a later write makes failed bytes sound, even in the same batch") {
  failOn(5, write);
  CHECK_FALSE(refuses(4, write));
  CHECK(refuses(6, read));
  CHECK(ranges.admit(7, {{write, read}, {}}).get() == nullptr);
  CHECK(ranges.size() == 0);
}

TEST_CASE_FIXTURE(Failures,
                  "failures on the same bytes share an entry, from the first of them on") {
  for (uint64_t id = 10; id < 100; ++id) failOn(id, write);
  CHECK(ranges.size() == 1);
  CHECK(refuses(11, read));
  CHECK_FALSE(refuses(9, read));
}

}  // namespace m3d::test
