#include "host/thread_pool.h"

#include <algorithm>
#include <thread>

#include "base/clock.h"
#include "support.h"

namespace m3d::test {
namespace {

// The counts are not atomic, so that ThreadSanitizer checks what `pause` and `done` promise.
struct CountingLoop {
  explicit CountingLoop(uint64_t count)
      : calls(count), loop(count, [this](uint64_t index) {
          ++calls[index];
          if (index % 16 == 0) std::this_thread::yield();
        }) {}

  uint64_t ranOnce() const { return std::ranges::count(calls, 1); }

  std::vector<int> calls;
  ParallelFor loop;
};

}  // namespace

TEST_CASE("ParallelFor runs only between post and pause, and resumes where it stopped") {
  CountingLoop counting(10);
  ParallelFor& loop = counting.loop;
  CHECK(loop.slot() == nullptr);
  REQUIRE(loop.post(0));
  JobSlot& slot = *loop.slot();
  CHECK(slot.help(3));
  loop.pause();
  CHECK_FALSE(slot.hasUnclaimed());
  CHECK_FALSE(slot.help(1));
  CHECK_FALSE(loop.done());
  CHECK(counting.ranOnce() == 3);

  loop.post(0);
  CHECK(loop.slot()->help(100));
  CHECK(loop.done());
  CHECK_FALSE(slot.help(1));
  CHECK(counting.ranOnce() == 10);
}

TEST_CASE("the pool finishes a loop that its owner does not help") {
  // Without spinning, the threads must be woken for each loop.
  const ScopedTuning tuning{{"spinMicros", 0}};
  Random random;
  for (int round = 0; round < 40; ++round) {
    CountingLoop counting(random.between(2, 200));
    counting.loop.post(random.between(1, 6));
    REQUIRE(eventually([&] { return counting.loop.done(); }));
    REQUIRE(counting.ranOnce() == counting.calls.size());
  }
}

TEST_CASE("pause waits for an iteration that has begun") {
  std::atomic<int> begun = 0;
  std::atomic<int> ended = 0;
  ParallelFor loop(1000, [&](uint64_t) {
    ++begun;
    std::this_thread::sleep_for(Micros(2000));
    ++ended;
  });
  loop.post(3);
  CHECK(eventually([&] { return begun > 0; }));
  loop.pause();
  const int endedByThen = ended;
  std::this_thread::sleep_for(Micros(5000));
  CHECK(begun.load() == endedByThen);
}

TEST_CASE("several owners pause and resume their loops, and each index runs once") {
  std::atomic<int> wrong = 0;
  std::vector<std::thread> owners;
  for (uint64_t owner = 0; owner < 4; ++owner) {
    owners.emplace_back([&wrong, owner] {
      Random random;
      for (int round = 0; round < 10; ++round) {
        CountingLoop counting(random.between(1, 300) + owner);
        while (!counting.loop.done()) {
          counting.loop.post(random.below(5));
          counting.loop.slot()->help(random.below(30));
          counting.loop.pause();
          wrong += std::ranges::max(counting.calls) > 1;
        }
        wrong += counting.ranOnce() != counting.calls.size();
      }
    });
  }
  for (std::thread& owner : owners) owner.join();
  CHECK(wrong.load() == 0);
}

}  // namespace m3d::test
