#include "node/resources.h"

#include <algorithm>
#include <utility>

namespace m3d {
namespace {

// Some versions of V8 abort on a change of 32 GB.
constexpr int64_t kMaxReportBytes = int64_t{24} << 30;
// How far memory may grow, beyond a share of its size, before we look for forgotten resources.
constexpr int64_t kUnsweptBytes = 64 * kMiB;
constexpr int64_t kUncollectedBytes = 512 * kMiB;

bool isLive(const std::shared_ptr<Memory>& memory) {
  return memory && !memory->disposed && !memory->device->disposed;
}

}  // namespace

uint64_t Resources::add(Object object, std::shared_ptr<Device> device, uint64_t bytes) {
  const int64_t counted = std::min(static_cast<int64_t>(bytes), kMaxReportBytes);
  // V8 takes its time to act on the pressure, while a GPU's memory may be all there is.
  if (countedBytes_ > bytesAtCollection_ + bytesAtCollection_ / 2 + kUncollectedBytes) {
    collectGarbage();
  }
  if (countedBytes_ > bytesAtSweep_ + bytesAtSweep_ / 4 + kUnsweptBytes) releaseCollected();
  count(counted);
  entries_.emplace(nextId_, Entry{std::move(object), std::move(device), counted});
  return nextId_++;
}

uint64_t Resources::addPrepared(const std::shared_ptr<const Batch>& batch) {
  const auto prepared = std::make_shared<PreparedBatch>(batch);
  for (const auto& memory : batch->memories) {
    if (memory->allocation) preparedWith_[memory.get()].insert(prepared.get());
  }
  const uint64_t bytes = batch->copies.size() * sizeof(Copy);
  return add(prepared, nullptr, bytes);
}

void Resources::empty(PreparedBatch& prepared) {
  if (!prepared.batch()) return;
  for (const auto& memory : prepared.batch()->memories) {
    const auto users = preparedWith_.find(memory.get());
    if (users == preparedWith_.end()) continue;
    users->second.erase(&prepared);
    if (users->second.empty()) preparedWith_.erase(users);
  }
  prepared.clear();
}

uint64_t Resources::addMemory(const std::shared_ptr<Memory>& memory, bool threadBound) {
  if (memory->kind() != Kind::kArray &&
      !memoryAround({memory->address, memory->address + memory->size})) {
    byAddress_[memory->address] = memory;
  }
  const uint64_t id = add(memory, memory->device, threadBound ? 0 : memory->size);
  entries_[id].threadBound = threadBound;
  return id;
}

void Resources::noteMove(const std::shared_ptr<Memory>& memory, uint64_t from) {
  byAddress_.erase(from);
  byAddress_[memory->address] = memory;
}

uint64_t Resources::addBuffer(Entry& entry, std::shared_ptr<ExternalBuffer> buffer) {
  if (buffers_.size() == buffers_.capacity()) {
    releaseCollectedBuffers();
    buffers_.reserve(2 * buffers_.size());
  }
  buffers_.push_back(buffer);
  entry.buffer = std::move(buffer);
  const auto memory = std::get<std::shared_ptr<Memory>>(entry.object);
  // Only a collection ends a lease, so V8 must hear of each.
  reportCount();
  return add(memory->allocation, nullptr, memory->size);
}

Resources::Entry& Resources::entry(uint64_t id, const char* field) {
  const auto found = entries_.find(id);
  if (found == entries_.end()) {
    fail(kDisposed, field, field, " has been disposed of, by itself or with its device");
  }
  return found->second;
}

Stream& Resources::stream(uint64_t id) {
  const Entry& found = entry(id, "stream");
  return std::holds_alternative<std::shared_ptr<Device>>(found.object) ? found.device->defaultStream
                                                                       : *get<Stream>(id, "stream");
}

std::shared_ptr<Stream> Resources::exposedStream(const Device& device, uint64_t handle) {
  for (const auto& [id, found] : entries_) {
    const bool isStream = std::holds_alternative<std::shared_ptr<Stream>>(found.object) ||
                          std::holds_alternative<std::shared_ptr<Device>>(found.object);
    if (found.device.get() != &device || !isStream) continue;
    Stream& candidate = stream(id);
    if (candidate.exposed && candidate.lane.queue().handle() == handle) return candidate.share();
  }
  return nullptr;
}

std::shared_ptr<Memory> Resources::memoryAround(Range bytes) {
  for (auto after = byAddress_.upper_bound(bytes.begin); after != byAddress_.begin();
       byAddress_.erase(std::prev(after))) {
    auto memory = std::prev(after)->second.lock();
    if (!isLive(memory)) continue;
    const uint64_t end = memory->address + memory->size;
    return bytes.begin < end && bytes.end <= end ? memory : nullptr;
  }
  return nullptr;
}

bool Resources::hasMemoryWithin(Range bytes) const {
  for (auto at = byAddress_.lower_bound(bytes.end); at != byAddress_.begin();) {
    const auto memory = (--at)->second.lock();
    if (isLive(memory)) return bytes.meets({memory->address, memory->address + memory->size});
  }
  return false;
}

void Resources::dispose(uint64_t id) {
  const auto found = entries_.find(id);
  if (found == entries_.end()) return;
  Entry& gone = found->second;
  count(-std::exchange(gone.bytes, 0));
  if (const auto* memory = std::get_if<std::shared_ptr<Memory>>(&gone.object)) {
    (*memory)->disposed = true;
    if (gone.buffer) gone.buffer->detach();
    if (const auto users = preparedWith_.extract(memory->get())) {
      for (PreparedBatch* prepared : users.mapped()) empty(*prepared);
    }
  } else if (std::holds_alternative<std::shared_ptr<Device>>(gone.object)) {
    gone.device->disposed = true;
    gone.device->allocator->close();
    std::vector<uint64_t> children;
    for (const auto& [other, child] : entries_) {
      if (other != id && child.device == gone.device) children.push_back(other);
    }
    for (const uint64_t child : children) dispose(child);
    reportCount();
  }
  release(id);
}

void Resources::release(uint64_t id) {
  auto node = entries_.extract(id);
  if (!node) return;
  count(-node.mapped().bytes);
  report(-node.mapped().bytes);
  if (const auto* prepared = std::get_if<std::shared_ptr<PreparedBatch>>(&node.mapped().object)) {
    empty(**prepared);
  }
  const auto* memory = std::get_if<std::shared_ptr<Memory>>(&node.mapped().object);
  if (memory == nullptr) return;
  const auto known = byAddress_.find((*memory)->address);
  node = {};
  if (known != byAddress_.end() && !isLive(known->second.lock())) byAddress_.erase(known);
}

void Resources::releaseCollected() {
  // Without it, looking at an owner would keep that alive through the next collection.
  const Napi::HandleScope scope(env_);
  std::vector<uint64_t> collected;
  for (const auto& [id, candidate] : entries_) {
    if (!candidate.owner.IsEmpty() && candidate.owner.Value().IsEmpty()) collected.push_back(id);
  }
  for (const uint64_t id : collected) release(id);
  releaseCollectedBuffers();
  bytesAtSweep_ = countedBytes_;
}

void Resources::releaseCollectedBuffers() {
  std::erase_if(buffers_, [](const auto& weak) {
    const auto buffer = weak.lock();
    return !buffer || buffer->releaseIfCollected();
  });
}

void Resources::releaseAll() {
  count(-countedBytes_);
  report(-reportedBytes_);
  entries_.clear();
}

void Resources::collectGarbage() {
  // Node-API has no call for this, but V8 collects at once under so much pressure.
  report(kMaxReportBytes);
  report(-kMaxReportBytes);
  releaseCollected();
  bytesAtCollection_ = countedBytes_;
}

// V8 collects its whole heap whenever it hears of 64 MiB more than the least since it last did. So
// it does not hear of dispose(), nor of the allocations that take the place of disposed memory.
void Resources::count(int64_t bytes) {
  countedBytes_ += bytes;
  bytesAtSweep_ = std::min(bytesAtSweep_, countedBytes_);
  bytesAtCollection_ = std::min(bytesAtCollection_, countedBytes_);
  if (countedBytes_ > reportedBytes_) reportCount();
}

void Resources::reportCount() { report(countedBytes_ - reportedBytes_); }

void Resources::report(int64_t bytes) {
  reportedBytes_ += bytes;
  for (int64_t step = 0; bytes != 0; bytes -= step) {
    step = std::clamp(bytes, -kMaxReportBytes, kMaxReportBytes);
    Napi::MemoryManagement::AdjustExternalMemory(env_, step);
  }
}

}  // namespace m3d
