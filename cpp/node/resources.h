// The native objects that JavaScript knows by number. A number is never used twice, so one that is
// not here has been disposed of.
#pragma once

#include <unordered_map>
#include <unordered_set>
#include <variant>

#include "node/external_buffer.h"
#include "runtime/prepared_batch.h"

namespace m3d {

class Resources {
 public:
  using Object = std::variant<std::shared_ptr<Device>, std::shared_ptr<Stream>,
                              std::shared_ptr<Event>, std::shared_ptr<Memory>,
                              std::shared_ptr<PreparedBatch>, std::shared_ptr<Allocation>>;
  struct Entry {
    Object object;
    std::shared_ptr<Device> device;
    int64_t bytes = 0;
    bool threadBound = false;     // A JavaScript object of this thread keeps the memory alive.
    Napi::ObjectReference owner;  // Weak.
    std::shared_ptr<ExternalBuffer> buffer;
  };

  explicit Resources(Napi::Env env) : env_(env) {}
  Resources(const Resources&) = delete;

  // `bytes` count towards V8's pressure to collect.
  uint64_t add(Object object, std::shared_ptr<Device> device, uint64_t bytes = 0);
  uint64_t addPrepared(const std::shared_ptr<const Batch>& batch);
  uint64_t addMemory(const std::shared_ptr<Memory>& memory, bool threadBound);
  void noteMove(const std::shared_ptr<Memory>& memory, uint64_t from);
  // Returns a lease, which keeps the pages until it is released.
  uint64_t addBuffer(Entry& entry, std::shared_ptr<ExternalBuffer> buffer);

  Entry& entry(uint64_t id, const char* field);
  template <class T>
  const std::shared_ptr<T>& get(uint64_t id, const char* field) {
    const auto* object = std::get_if<std::shared_ptr<T>>(&entry(id, field).object);
    if (object == nullptr) fail(kInvalidArgument, field, field, " is another kind of resource");
    return *object;
  }
  // A device's number stands for its default stream.
  Stream& stream(uint64_t id);
  std::shared_ptr<Stream> exposedStream(const Device& device, uint64_t handle);
  // The linear memory of ours that holds all of `bytes`, if any.
  std::shared_ptr<Memory> memoryAround(Range bytes);
  bool hasMemoryWithin(Range bytes) const;

  void dispose(uint64_t id);
  // The JavaScript object is gone, but a typed array over its memory may live on.
  void release(uint64_t id);
  // Finalizers wait for the event loop, which a synchronous loop of allocations never reaches.
  void releaseCollected();
  void collectGarbage();
  void releaseAll();

 private:
  void releaseCollectedBuffers();
  void count(int64_t bytes);
  // Tells V8 the true count, and so of all that has been disposed of.
  void reportCount();
  void report(int64_t bytes);
  void empty(PreparedBatch& prepared);

  Napi::Env env_;
  uint64_t nextId_ = 1;
  std::unordered_map<uint64_t, Entry> entries_;
  std::unordered_map<const Memory*, std::unordered_set<PreparedBatch*>> preparedWith_;
  std::map<uint64_t, std::weak_ptr<Memory>> byAddress_;
  std::vector<std::weak_ptr<ExternalBuffer>> buffers_;  // They outlive their entries.
  int64_t countedBytes_ = 0;                            // Of all the entries.
  int64_t reportedBytes_ = 0;                           // To V8; never fewer.
  // The least that `countedBytes_` has been since each.
  int64_t bytesAtSweep_ = 0;
  int64_t bytesAtCollection_ = 0;
};

}  // namespace m3d
