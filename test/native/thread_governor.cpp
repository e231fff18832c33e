#include "runtime/thread_governor.h"

#include <doctest/doctest.h>

namespace m3d::test {
namespace {

// One transfer that wants 16 threads, on a made-up clock.
struct Governed {
  Governed() {
    governor.transferStarted();
    governor.jobEnded(0, now);
  }

  // Ends a job that the link would keep so many threads busy with, and returns the next grant.
  uint64_t afterJob(uint64_t neededThreads, uint64_t cost = tuning::governorBytes()) {
    constexpr Micros kLength{10'000};
    const uint64_t granted = governor.grant(16);
    governor.setStarved(true, now);
    governor.setStarved(false,
                        now + kLength - kLength * std::min(neededThreads, granted) / granted);
    now += kLength;
    governor.jobEnded(cost, now);
    return governor.grant(16);
  }

  void settleAt(uint64_t neededThreads) {
    for (int window = 0; window < 5; ++window) afterJob(neededThreads);
  }

  ThreadGovernor governor;
  Deadline now;
};

}  // namespace

TEST_CASE_FIXTURE(Governed,
                  "the governor at most halves the threads, to a few more than are busy") {
  CHECK(governor.grant(16) == 16);
  for (const uint64_t expected : {8, 4, 3, 3}) CHECK(afterJob(2) == expected);
  CHECK(governor.grant(2) == 2);
}

TEST_CASE_FIXTURE(Governed, "the governor adds threads while all are busy") {
  settleAt(0);
  uint64_t granted = governor.grant(16);
  CHECK(granted == 1);
  while (granted < 16) {
    const uint64_t next = afterJob(granted);
    REQUIRE(next > granted);
    granted = next;
  }
}

TEST_CASE_FIXTURE(Governed, "the governor decides only on a full window") {
  governor.grant(16);
  CHECK(afterJob(1, tuning::governorBytes() - 1) == 16);
  CHECK(afterJob(1, 1) == 8);
}

TEST_CASE_FIXTURE(Governed, "the governor does not count an interruption as idle time") {
  governor.grant(16);
  governor.interrupt();
  now += std::chrono::seconds(1);
  CHECK(afterJob(16) == 16);
  CHECK(afterJob(16) == 16);
}

TEST_CASE_FIXTURE(Governed, "the governor lifts its limit when the last transfer ends") {
  governor.transferStarted();
  settleAt(2);
  governor.transferEnded();
  CHECK(governor.grant(16) == 3);
  governor.transferEnded();
  CHECK(governor.grant(16) == 16);
}

}  // namespace m3d::test
