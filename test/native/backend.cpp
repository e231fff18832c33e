#include <numeric>
#include <thread>

#include "backend/caching_allocator.h"
#include "backend/cpu/cpu_backend.h"
#include "backend/reclaimer.h"
#include "support.h"

namespace m3d::test {
namespace {

// Made with `new` and never destroyed, as a Reclaimer requires.
struct Releases {
  std::function<void()> of(int name) {
    return [this, name] {
      const std::lock_guard lock(mutex);
      names.push_back(name);
    };
  }
  std::vector<int> ran() {
    const std::lock_guard lock(mutex);
    return names;
  }

  std::mutex mutex;
  std::vector<int> names;
  std::atomic<bool> allowed = true;
  std::atomic<int> asked = 0;
  Reclaimer reclaimer{[this] {
    const bool answer = allowed;
    ++asked;
    return answer;
  }};
};

struct Cache {
  std::shared_ptr<Allocation> allocate(uint64_t bytes, Kind kind = Kind::kDevice) {
    return allocator->allocate(kind, bytes, false);
  }
  uint64_t backendBytes() {
    const MemoryInfo info = backend->memoryInfo();
    return info.total - info.free;
  }

  const ScopedTuning noExpiry{{"cacheMicros", 3'600'000'000}};
  // So small a device has the least cache limit, 128 MiB.
  std::shared_ptr<CpuBackend> backend = std::make_shared<CpuBackend>(true, 1024 * kMiB);
  std::shared_ptr<CachingAllocator> allocator = CachingAllocator::create(backend);
};

}  // namespace

TEST_CASE("Reclaimer runs releases in order, on its own thread") {
  static Releases& releases = *new Releases;
  static std::thread::id thread;
  releases.reclaimer.post([] { thread = std::this_thread::get_id(); });
  std::vector<int> names(200);
  std::iota(names.begin(), names.end(), 0);
  for (const int name : names) releases.reclaimer.post(releases.of(name));
  REQUIRE(eventually([&] { return releases.ran().size() == names.size(); }));
  CHECK(releases.ran() == names);
  CHECK((thread != std::this_thread::get_id()));
}

TEST_CASE("Reclaimer puts releases off until they are allowed, or flushed") {
  static Releases& releases = *new Releases;
  releases.allowed = false;
  releases.reclaimer.post(releases.of(1));
  releases.reclaimer.post(releases.of(2));
  REQUIRE(eventually([] { return releases.asked >= 2; }));
  CHECK(releases.ran().empty());
  releases.reclaimer.flush();
  CHECK(releases.ran() == std::vector{1, 2});

  // A flush does not cover what comes after it.
  const int asked = releases.asked;
  REQUIRE(releases.reclaimer.postAt(Clock::now() + Micros(1), releases.of(3)));
  REQUIRE(eventually([&] { return releases.asked > asked; }));
  CHECK(releases.ran().size() == 2);
  releases.allowed = true;
  CHECK(eventually([] { return releases.ran().size() == 3; }));
}

TEST_CASE("Reclaimer runs a timed release when it is due, and a flush does not hasten it") {
  static Releases& releases = *new Releases;
  REQUIRE(releases.reclaimer.postAt(Clock::now() + std::chrono::hours(1), releases.of(1)));
  REQUIRE(releases.reclaimer.postAt(Clock::now() + Micros(2000), releases.of(2)));
  REQUIRE(eventually([] { return !releases.ran().empty(); }));
  releases.reclaimer.flush();
  CHECK(releases.ran() == std::vector{2});
}

TEST_CASE_FIXTURE(Cache, "the cache reuses the best fit of a kind, up to a quarter too large") {
  auto large = allocate(110 * kKiB);
  auto small = allocate(100 * kKiB);
  const uint64_t address = small->address;
  large.reset();
  small.reset();
  const std::array misses{allocate(111 * kKiB), allocate(79 * kKiB),
                          allocate(100 * kKiB, Kind::kPinned)};
  CHECK(allocator->cachedBytes() == 210 * kKiB);

  auto hit = allocate(90 * kKiB);
  CHECK(hit->address == address);
  CHECK(hit->size == 90 * kKiB);
  CHECK(allocator->cachedBytes() == 110 * kKiB);
  hit.reset();
  CHECK(allocator->cachedBytes() == 210 * kKiB);
}

TEST_CASE_FIXTURE(Cache, "over its limit, the cache frees its oldest blocks") {
  std::array blocks{allocate(50 * kMiB), allocate(45 * kMiB), allocate(40 * kMiB)};
  for (auto& block : blocks) block.reset();
  CHECK(allocator->cachedBytes() == 85 * kMiB);
  // One that would fill the cache evicts nothing.
  allocate(128 * kMiB);
  CHECK(allocator->cachedBytes() == 85 * kMiB);
  CHECK(backendBytes() == 85 * kMiB);
}

TEST_CASE_FIXTURE(Cache, "cached blocks expire") {
  tuning::Knob::set("cacheMicros", 2000);
  for (int round = 0; round < 3; ++round) {
    allocate(kMiB);
    allocate(kKiB, Kind::kPinned);
    REQUIRE(eventually([&] { return allocator->cachedBytes() == 0; }));
    CHECK(backendBytes() == 0);
  }
}

TEST_CASE_FIXTURE(Cache, "an exported block is freed, not cached") {
  allocate(kMiB)->exported = true;
  CHECK(allocator->cachedBytes() == 0);
  CHECK(backendBytes() == 0);
}

TEST_CASE_FIXTURE(Cache, "an emptied cache fills again, and a closed one does not") {
  allocate(kMiB);
  CachingAllocator::emptyAll();
  CHECK(backendBytes() == 0);
  allocate(kMiB);
  CHECK(backendBytes() == kMiB);
  allocator->close();
  allocate(kKiB);
  CHECK(backendBytes() == 0);
}

TEST_CASE_FIXTURE(Cache, "a block may outlive its cache") {
  auto block = allocate(kMiB);
  allocator.reset();
  CHECK(backendBytes() == kMiB);
  block.reset();
  CHECK(backendBytes() == 0);
}

}  // namespace m3d::test
