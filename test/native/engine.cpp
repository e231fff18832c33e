// The engine on a simulated GPU. The test's own thread plays the JavaScript thread.
#include "runtime/engine.h"

#include <sys/mman.h>

#include <algorithm>
#include <deque>

#include "backend/cpu/cpu_queue.h"
#include "support.h"

namespace m3d::test {
namespace {

using MemoryPtr = std::shared_ptr<Memory>;

// Stands in for a JavaScript buffer. Touching it while it is locked crashes the test.
class GuardedMemory : public Memory {
 public:
  GuardedMemory(uint64_t bytes, Tenure given)
      : Memory(reinterpret_cast<uint64_t>(mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                                               MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
               bytes) {
    tenure = given;
  }
  ~GuardedMemory() override {
    checkThread();
    munmap(reinterpret_cast<void*>(address), size);
  }

  void checkIntact() const override {
    checkThread();
    if (detached) fail(kDetached, "", "the buffer is detached");
  }
  void setLocked(bool locked) {
    const int access = locked ? PROT_NONE : PROT_READ | PROT_WRITE;
    REQUIRE(mprotect(reinterpret_cast<void*>(address), size, access) == 0);
  }

  bool detached = false;

 private:
  void checkThread() const {
    if (std::this_thread::get_id() != owner_) FAIL_CHECK("another thread called into JavaScript");
  }

  const std::thread::id owner_ = std::this_thread::get_id();
};

struct Rig {
  ~Rig() { engine.shutDown(); }

  MemoryPtr allocate(Kind kind, uint64_t bytes) {
    if (kind == Kind::kPageable) return std::make_shared<GuardedMemory>(bytes, Tenure::kStable);
    return device->own(backend->allocate(kind, bytes));
  }

  std::shared_ptr<Stream> createStream(int priority = 0) {
    return device->createStream(backend->createQueue(priority), priority);
  }

  static Work wholeWork(const MemoryPtr& src, const MemoryPtr& dst, const Stream& stream) {
    return Work::of(std::make_shared<Batch>(Batch{{wholeCopy(*src, *dst)}, {src, dst}}),
                    stream.router({}));
  }

  uint64_t submit(const MemoryPtr& src, const MemoryPtr& dst, Stream& stream) {
    return engine.submit(wholeWork(src, dst, stream), stream, false);
  }

  Drivers::Loop pump() {
    woken = false;
    return engine.pump([&](const Outcome& outcome) {
      CHECK_MESSAGE(codes.emplace(outcome.id, outcome.error ? outcome.error->code : "").second,
                    "an outcome was reported twice");
      return true;
    });
  }

  // Sleeps when told to, as the event loop does, so that a lost wake-up fails the test.
  void runLoop() {
    Drivers::Loop loop = Drivers::Loop::kPolling;
    REQUIRE(eventually([&] {
      if (loop != Drivers::Loop::kAsleep || woken) loop = pump();
      return loop == Drivers::Loop::kIdle;
    }));
  }

  Random random;
  std::atomic<bool> woken = false;
  Engine engine{true, [this] { woken = true; }};
  std::shared_ptr<CpuBackend> backend = std::make_shared<CpuBackend>(true, 0);
  std::shared_ptr<Device> device = engine.openDevice(backend, {kMiB, 3, kDefaultQueueDepth});
  std::map<uint64_t, std::string> codes;  // By request. Empty for a success.
};

// A stream with memory of its own, and a model of what that should hold.
class ModelledStream {
 public:
  ModelledStream(Rig& rig, int priority) : rig_(rig), stream_(rig.createStream(priority)) {
    for (const Kind kind : {Kind::kDevice, Kind::kDevice, Kind::kPinned, Kind::kPageable}) {
      memories_.push_back(rig.allocate(kind, kBytes));
    }
    memories_.push_back(std::make_shared<GuardedMemory>(kBytes, Tenure::kBorrowed));
    for (const MemoryPtr& memory : memories_) {
      rig.random.fill(*memory);
      const auto* bytes = reinterpret_cast<const uint8_t*>(memory->address);
      model_[memory.get()].assign(bytes, bytes + kBytes);
    }
  }

  uint64_t submitRandom(bool cancellable) {
    Random& random = rig_.random;
    const auto batch = std::make_shared<Batch>();
    const auto pick = [&]() -> Memory& {
      return *batch->memories.emplace_back(memories_[random.below(memories_.size())]);
    };
    for (int count = random.oneIn(4) ? 3 : 1; count > 0; --count) {
      Memory& src = pick();
      batch->copies.push_back(randomCopy(random, src, pick()));
    }
    Work work = Work::of(batch, stream_->router({}));
    try {
      Device::addScratch(work, *stream_);
    } catch (const Error& error) {
      return remember(rig_.engine.submitFailed(std::move(work), *stream_, error), batch);
    }
    return remember(rig_.engine.submit(std::move(work), *stream_, cancellable), batch);
  }

  // Replays the requests by their outcomes. What a failed one was to write may hold anything.
  void verify() {
    for (const auto& [id, batch] : std::exchange(submitted_, {})) {
      CAPTURE(id);
      REQUIRE(rig_.codes.contains(id));
      for (const Copy& copy : batch->copies) replay(copy, rig_.codes[id].empty());
    }
    for (auto& [memory, values] : model_) {
      const auto* bytes = reinterpret_cast<const uint8_t*>(memory->address);
      int wrong = 0;
      for (uint64_t at = 0; at < kBytes; ++at) {
        wrong += values[at] != kUnknown && values[at] != bytes[at];
        values[at] = bytes[at];
      }
      REQUIRE(wrong == 0);
    }
  }

 private:
  static constexpr uint64_t kBytes = 32 * kKiB;
  static constexpr int16_t kUnknown = -1;

  uint64_t remember(uint64_t id, std::shared_ptr<Batch> batch) {
    submitted_.emplace(id, std::move(batch));
    return id;
  }

  void replay(const Copy& copy, bool succeeded) {
    const auto [from, to] = copy.memory;
    const std::vector<int16_t> source = model_[from];
    std::vector<int16_t>& target = model_[to];
    bool readsUnknown = false;
    forEachByte(copy.layout,
                [&, srcBase = from->address, dstBase = to->address](uint64_t src, uint64_t dst) {
                  readsUnknown |= source[src - srcBase] == kUnknown;
                  target[dst - dstBase] = succeeded ? source[src - srcBase] : kUnknown;
                });
    REQUIRE_FALSE_MESSAGE((succeeded && readsUnknown), "a copy of failed bytes succeeded");
  }

  Rig& rig_;
  std::shared_ptr<Stream> stream_;
  std::vector<MemoryPtr> memories_;
  std::map<const Memory*, std::vector<int16_t>> model_;
  std::map<uint64_t, std::shared_ptr<Batch>> submitted_;
};

}  // namespace

TEST_CASE_FIXTURE(Rig, "a chain of stable copies finishes while the calling thread does nothing") {
  // One size is left to the grace period, and the other is handed over at once.
  for (const uint64_t bytes : {4 * kKiB, 3 * kMiB}) {
    CAPTURE(bytes);
    Stream& stream = device->defaultStream;
    std::vector<MemoryPtr> chain;
    for (const Kind kind : {Kind::kPageable, Kind::kDevice, Kind::kDevice, Kind::kPinned,
                            Kind::kPageable, Kind::kDevice}) {
      chain.push_back(allocate(kind, bytes));
    }
    const MemoryPtr result = allocate(Kind::kPageable, bytes);
    random.fill(*chain.front());
    std::vector<uint64_t> ids;
    for (size_t at = 1; at < chain.size(); ++at) {
      ids.push_back(submit(chain[at - 1], chain[at], stream));
    }
    // Unlike `pump`, `hasSucceeded` only looks.
    const auto last = engine.runInBackground(wholeWork(chain.back(), result, stream), stream);
    REQUIRE(eventually([&] { return engine.hasSucceeded(*last); }));
    CHECK(haveSameBytes(*result, *chain.front()));
    runLoop();
    for (const uint64_t id : ids) CHECK(codes.at(id) == "");
  }
}

TEST_CASE_FIXTURE(Rig, "the engine thread wakes a sleeping loop when the device has finished") {
  auto& queue = static_cast<CpuQueue&>(device->defaultStream.lane.queue());
  const MemoryPtr src = allocate(Kind::kDevice, kKiB);
  const MemoryPtr dst = allocate(Kind::kPinned, kKiB);
  random.fill(*src);
  queue.stall(true);
  const uint64_t id = submit(src, dst, device->defaultStream);
  REQUIRE(eventually([&] { return pump() == Drivers::Loop::kAsleep; }));
  CHECK(codes.empty());
  queue.stall(false);
  REQUIRE(eventually([&] { return woken.load(); }));
  CHECK(pump() == Drivers::Loop::kIdle);
  CHECK(codes.at(id) == "");
  CHECK(haveSameBytes(*dst, *src));
}

TEST_CASE_FIXTURE(Rig, "borrowed memory is touched only inside pump") {
  // Many short slices, each of which ends while pool threads are copying.
  const ScopedTuning tuning{{"minSliceMicros", 20},
                            {"maxSliceMicros", 20},
                            {"coldThreadBytes", 1},
                            {"warmThreadBytes", 1},
                            {"graceMicros", 10}};
  constexpr uint64_t kBytes = 3 * kMiB;
  const auto borrow = [&] { return std::make_shared<GuardedMemory>(kBytes, Tenure::kBorrowed); };
  const std::array buffers{borrow(), borrow(), borrow()};
  const auto setLocked = [&](bool locked) {
    for (const auto& buffer : buffers) buffer->setLocked(locked);
  };
  const MemoryPtr onDevice = allocate(Kind::kDevice, kBytes);
  random.fill(*buffers[0]);

  setLocked(true);
  Stream& stream = device->defaultStream;
  submit(buffers[0], onDevice, stream);
  submit(onDevice, buffers[1], stream);
  submit(buffers[1], buffers[2], stream);
  // Stable work keeps the engine thread and the pool going between the slices.
  submit(allocate(Kind::kPageable, kBytes), allocate(Kind::kDevice, kBytes), *createStream());
  int turns = 0;
  REQUIRE(eventually([&] {
    setLocked(false);
    const Drivers::Loop loop = pump();
    setLocked(true);
    ++turns;
    return loop == Drivers::Loop::kIdle;
  }));
  setLocked(false);
  CHECK(turns > 1);
  CHECK(codes.size() == 4);
  for (const auto& outcome : codes) CHECK(outcome.second == "");
  CHECK(haveSameBytes(*buffers[2], *buffers[0]));
}

TEST_CASE_FIXTURE(Rig, "a buffer detached in mid-copy fails its copy and those that depend on it") {
  constexpr uint64_t kBytes = 2 * kMiB;
  Stream& stream = device->defaultStream;
  auto& queue = static_cast<CpuQueue&>(stream.lane.queue());
  const auto buffer = std::make_shared<GuardedMemory>(kBytes, Tenure::kBorrowed);
  const MemoryPtr onDevice = allocate(Kind::kDevice, kBytes);
  // The upload is larger than the staging area, so it cannot end while the queue is stalled.
  queue.stall(true);
  const uint64_t upload = submit(buffer, onDevice, stream);
  const uint64_t dependent = submit(onDevice, allocate(Kind::kPinned, kBytes), stream);
  const uint64_t other = submit(allocate(Kind::kDevice, 64), allocate(Kind::kPinned, 64), stream);
  pump();
  buffer->detached = true;
  buffer->setLocked(true);
  queue.stall(false);
  runLoop();
  CHECK(codes.at(upload) == kDetached);
  CHECK(codes.at(dependent) == kDetached);
  CHECK(codes.at(other) == "");
}

TEST_CASE_FIXTURE(Rig, "random work on several streams survives aborts and injected failures") {
  // Small copies then take several chunks and threads.
  const ScopedTuning tuning{{"maxChunkBytes", 8 * kKiB}, {"inlineBytes", 2 * kKiB},
                            {"minPieceBytes", kKiB},     {"coldThreadBytes", kKiB},
                            {"warmThreadBytes", kKiB},   {"graceMicros", 20}};
  std::deque<ModelledStream> streams;
  for (const int priority : {0, 0, -1}) streams.emplace_back(*this, priority);
  std::map<std::string, int> counts;
  constexpr int kRounds = 65;
  for (int round = 0; round < kRounds; ++round) {
    CAPTURE(round);
    const bool aborts = round % 4 >= 2;
    const bool isSticky = round == kRounds - 1;
    const bool injects = round % 2 == 1 || isSticky;
    backend->failCall(injects ? static_cast<int64_t>(random.below(20)) : -1, isSticky);
    // All is submitted before any failure is known, so every dependent copy must fail.
    std::vector<uint64_t> cancellable;
    for (int count = 0; count < 20; ++count) {
      const bool mayAbort = aborts && random.oneIn(4);
      const uint64_t id = streams[random.below(streams.size())].submitRandom(mayAbort);
      if (mayAbort) cancellable.push_back(id);
    }
    for (const uint64_t id : cancellable) {
      if (random.oneIn(2)) pump();
      engine.abort(id);
    }
    runLoop();

    for (ModelledStream& stream : streams) stream.verify();
    REQUIRE(device->queueDepth() == 0);
    for (const auto& outcome : std::exchange(codes, {})) {
      const std::string& code = outcome.second;
      CAPTURE(code);
      REQUIRE((code.empty() || (code == kAborted ? aborts : injects)));
      ++counts[code];
    }
  }
  for (const char* code : {"", kAborted, "CUDA_ERROR_UNKNOWN", "CUDA_ERROR_ILLEGAL_ADDRESS"}) {
    CHECK_MESSAGE(counts[code] > 0, "no outcome had the code '", std::string(code), "'");
  }
}

TEST_CASE("shutDown in mid-copy stops every thread and lets go of all memory") {
  const ScopedTuning tuning{{"handoverBytes", 1}, {"coldThreadBytes", 1}};
  constexpr uint64_t kBytes = 2 * kMiB;
  for (int round = 0; round < 12; ++round) {
    CAPTURE(round);
    Rig rig;
    const auto buffer = [&] { return std::make_shared<GuardedMemory>(kBytes, Tenure::kStable); };
    const std::array buffers{buffer(), buffer(), buffer()};
    const MemoryPtr onDevice = rig.allocate(Kind::kDevice, kBytes);
    const auto gate = std::make_shared<Event>();
    const std::array streams{rig.createStream(), rig.createStream()};
    for (int repeat = 0; repeat < 4; ++repeat) {
      rig.submit(buffers[0], onDevice, *streams[0]);
      rig.submit(onDevice, buffers[1], *streams[0]);
      rig.submit(buffers[0], buffers[2], *streams[1]);
    }
    // However quick the threads are, this one is still pending.
    rig.engine.wait(*streams[1], gate);
    rig.submit(buffers[0], buffers[2], *streams[1]);
    std::this_thread::sleep_for(Micros(round * round * 50));

    rig.engine.shutDown();
    for (const auto& memory : buffers) {
      memory->setLocked(true);
      CHECK(memory.use_count() == 1);
    }
    CHECK(onDevice.use_count() == 1);
    for (const auto& stream : streams) {
      CHECK(stream->idle());
      CHECK(stream->lane.heldBytes == 0);
    }
    // Time for a thread that was left running to fault.
    std::this_thread::sleep_for(Micros(1000));
  }
}

}  // namespace m3d::test
