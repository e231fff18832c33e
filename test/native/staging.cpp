#include "runtime/staging.h"

#include <utility>

#include "support.h"

namespace m3d::test {
namespace {

constexpr uint64_t kBase = 16 * kMiB;
constexpr uint64_t kChunk = 64 * kKiB;

struct FakeStream : Task {
  FakeStream(RunQueue& queue, Staging& staging, int priority)
      : Task(queue), staging(staging), priority(priority) {}

  bool advance(Driver) override {
    woken = true;
    return false;
  }
  bool polls() const override { return false; }
  bool idle() const override { return false; }

  bool tryTake(uint64_t bytes, Side hostSide = kSrc, Staging::Delay delay = Staging::Delay::kNone) {
    static uint64_t arrivals = 0;
    const Staging::Need need{place.value_or(Staging::Place{priority, ++arrivals}), bytes, delay};
    const Staging::Answer answer = staging.ask(need, held);
    if (answer == Staging::Answer::kWaitInLine) {
      place = need.place;
      staging.joinLine(need, *this);
      return false;
    }
    leaveLine();
    if (answer != Staging::Answer::kGranted) return false;
    slots.push_back(staging.take(held, bytes, hostSide, delay));
    return true;
  }

  void leaveLine() {
    if (place) staging.leaveLine(*std::exchange(place, std::nullopt));
  }

  Staging& staging;
  const int priority;
  uint64_t held = 0;
  std::optional<Staging::Place> place;
  std::vector<std::unique_ptr<Staging::Slot>> slots;
  bool woken = false;
};

struct Area {
  ~Area() {
    for (const auto& stream : streams) stream->leaveLine();
    for (const auto& stream : streams) stream->slots.clear();
  }

  // As in CUDA, a lower number is more urgent.
  FakeStream& addStream(int priority = 0) {
    queue.activate(streams.emplace_back(std::make_shared<FakeStream>(queue, staging, priority)));
    wasWoken(*streams.back());
    return *streams.back();
  }

  bool wasWoken(FakeStream& stream) {
    queue.advance(Driver::kEngine);
    return std::exchange(stream.woken, false);
  }

  Staging staging{std::make_shared<Allocation>(Kind::kPinned, kBase, kMiB)};
  RunQueue queue;
  std::vector<std::shared_ptr<FakeStream>> streams;
};

}  // namespace

TEST_CASE_FIXTURE(Area, "staging slots stay inside the area and apart, and all of it comes back") {
  Random random;
  for (const int priority : {0, 0, 0, -1, -2}) addStream(priority);
  int taken = 0;
  for (int step = 0; step < 4000; ++step) {
    FakeStream& stream = *streams[random.below(streams.size())];
    if (!stream.slots.empty() && random.oneIn(3)) {
      stream.slots.erase(stream.slots.begin() + random.below(stream.slots.size()));
      continue;
    }
    const uint64_t bytes = random.between(1, 3 * kChunk);
    if (!stream.tryTake(bytes, kSides[random.below(2)])) continue;
    ++taken;
    const Staging::Slot& slot = *stream.slots.back();
    const Range range{slot.address, slot.address + slot.bytes};
    CAPTURE(step);
    REQUIRE((slot.bytes >= bytes && range.begin >= kBase && range.end <= kBase + kMiB));
    int met = 0;
    for (const auto& other : streams) {
      for (const auto& held : other->slots) {
        met += range.meets({held->address, held->address + held->bytes});
      }
    }
    REQUIRE_MESSAGE(met == 1, "a slot meets only itself");
  }
  CHECK(taken > 500);

  for (const auto& stream : streams) {
    stream->leaveLine();
    stream->slots.clear();
    CHECK(stream->held == 0);
  }
  CHECK(streams[0]->tryTake(kMiB));
}

TEST_CASE_FIXTURE(Area, "a stream holds no more staging than it leaves free") {
  for (uint64_t free = kMiB; free > kChunk; free /= 2) {
    FakeStream& stream = addStream();
    while (stream.tryTake(kChunk)) {
    }
    CHECK(stream.held == free / 2);
    CHECK_FALSE_MESSAGE(stream.place.has_value(), "it waits for its own slots, not in line");
  }
}

TEST_CASE_FIXTURE(Area, "the staging line is served by priority, then by arrival") {
  FakeStream& hog = addStream();
  FakeStream& first = addStream();
  FakeStream& second = addStream();
  FakeStream& urgent = addStream(-1);
  REQUIRE(hog.tryTake(kMiB));
  for (FakeStream* stream : {&first, &second, &urgent}) REQUIRE_FALSE(stream->tryTake(kChunk));

  hog.slots.clear();
  std::vector line{&urgent, &first, &second};
  for (; !line.empty(); line.erase(line.begin())) {
    CHECK(wasWoken(*line.front()));
    for (size_t at = line.size(); --at > 0;) {
      CHECK_FALSE(wasWoken(*line[at]));
      CHECK_FALSE(line[at]->tryTake(kChunk));
    }
    CHECK(line.front()->tryTake(kChunk));
  }
}

TEST_CASE_FIXTURE(Area, "a stream that waits for staging is overtaken only by a more urgent one") {
  FakeStream& large = addStream();
  FakeStream& small = addStream();
  FakeStream& urgent = addStream(-1);
  REQUIRE(addStream().tryTake(kMiB / 2));
  REQUIRE_FALSE(large.tryTake(kMiB));
  CHECK_FALSE(small.tryTake(kChunk));
  while (urgent.tryTake(kChunk)) {
  }
  CHECK(urgent.held == kMiB / 4);

  large.leaveLine();
  CHECK(wasWoken(small));
  CHECK(small.tryTake(kChunk));
}

TEST_CASE_FIXTURE(Area, "borrowed memory gets half of staging, and its line holds up no other") {
  for (uint64_t held = 0; held < kMiB / 2; held += kChunk)
    REQUIRE(addStream().tryTake(kChunk, kDst, Staging::Delay::kEventLoop));
  FakeStream& borrower = addStream(-1);
  CHECK_FALSE(borrower.tryTake(kChunk, kDst, Staging::Delay::kEventLoop));
  CHECK(addStream().tryTake(kChunk));

  streams.front()->slots.clear();
  CHECK(wasWoken(borrower));
  CHECK(borrower.tryTake(kChunk, kDst, Staging::Delay::kEventLoop));
}

TEST_CASE_FIXTURE(Area, "uploads reuse their slot, and downloads go round the area") {
  FakeStream& stream = addStream();
  for (uint64_t turn = 0; turn < 40; ++turn) {
    for (const Side side : kSides) {
      REQUIRE(stream.tryTake(kChunk, side));
      CHECK(stream.slots[0]->address == kBase + (side == kSrc ? 0 : turn * kChunk % kMiB));
      stream.slots.clear();
    }
  }
}

TEST_CASE_FIXTURE(Area, "chunks shrink as the staging area fills") {
  const uint64_t best = staging.bestChunkBytes(64 * kMiB, kDst);
  CHECK(staging.fittingChunkBytes(best, 0) == best);
  REQUIRE(addStream().tryTake(kMiB - kChunk));
  const uint64_t fitting = staging.fittingChunkBytes(best, 0);
  CHECK(fitting < kChunk);
  CHECK(std::has_single_bit(fitting));
}

}  // namespace m3d::test
