#include "node/host_buffer.h"

#include "base/error.h"

namespace m3d {

Range bytesOf(Napi::Value typedArray, const char* field, napi_value* itsBuffer) {
  // By napi_typedarray_type. The facade passes anything newer as a Uint8Array.
  static constexpr std::array<uint8_t, 11> kElementBytes{1, 1, 1, 2, 2, 4, 4, 4, 8, 8, 8};
  auto type = static_cast<napi_typedarray_type>(kElementBytes.size());
  size_t length = 0;
  void* data = nullptr;
  napi_value buffer = nullptr;
  if (napi_get_typedarray_info(typedArray.Env(), typedArray, &type, &length, &data, &buffer,
                               nullptr) != napi_ok ||
      static_cast<size_t>(type) >= kElementBytes.size()) {
    fail(kInvalidArgument, field, field, " is no typed array of a known type");
  }
  if (length == 0 && Napi::ArrayBuffer(typedArray.Env(), buffer).IsDetached()) {
    fail(kDetached, field, "the buffer of ", field,
         " has been detached; transfer or dispose of it only once the copy has settled");
  }
  if (itsBuffer != nullptr) *itsBuffer = buffer;
  const auto address = reinterpret_cast<uint64_t>(data);
  return {address, address + length * kElementBytes[type]};
}

BufferHolder::BufferHolder(Napi::Env env, bool isSafe, std::function<void()> stopThreads)
    : env_(env), isSafe_(isSafe), alarm_(std::make_shared<Alarm>(Alarm{std::move(stopThreads)})) {}

BackingStore BufferHolder::hold(napi_value arrayBuffer) {
  BackingStore store = isSafe_ ? backingStoreOf(arrayBuffer) : nullptr;
  if (!store || isResizable(store)) return nullptr;
  needsSentinel_ = true;
  return store;
}

void BufferHolder::plantSentinel() {
  if (!std::exchange(needsSentinel_, false)) return;
  struct Sentinel {
    std::weak_ptr<Alarm> alarm;
    uint64_t number;
  };
  const auto finalize = [](napi_env, void* data, void*) {
    const std::unique_ptr<Sentinel> sentinel(static_cast<Sentinel*>(data));
    const auto alarm = sentinel->alarm.lock();
    if (alarm && alarm->newest == sentinel->number) alarm->stopThreads();
  };
  auto sentinel = std::make_unique<Sentinel>(Sentinel{alarm_, ++alarm_->newest});
  napi_value buffer = nullptr;
  // It fails only while the thread is being terminated. Node may have finalized it by then.
  if (napi_create_external_arraybuffer(env_, sentinel.release(), 1, finalize, nullptr, &buffer) !=
      napi_ok) {
    return alarm_->stopThreads();
  }
  sentinel_.Reset(Napi::ArrayBuffer(env_, buffer), 1);
}

HostBuffer::HostBuffer(Napi::Value typedArray, Range bytes, const char* field, BufferHolder& holder)
    : Memory(bytes.begin, bytes.end - bytes.begin),
      array_(Napi::Persistent(typedArray)),
      field_(field),
      holder_(holder) {
  tenure = Tenure::kBorrowed;
}

void HostBuffer::checkIntact() const {
  const Napi::HandleScope scope(array_.Env());
  const Range now = bytesOf(array_.Value(), field_);
  if (size > 0 && (now.begin != address || now.end < address + size)) {
    fail(kDetached, field_, "the buffer of ", field_, " has shrunk below ", size,
         " bytes; resize it only once the copy has settled");
  }
}

void HostBuffer::hold() {
  const Napi::HandleScope scope(array_.Env());
  napi_value buffer = nullptr;
  napi_get_typedarray_info(array_.Env(), array_.Value(), nullptr, nullptr, nullptr, &buffer,
                           nullptr);
  hold(buffer);
}

void HostBuffer::hold(napi_value buffer) {
  // A SharedArrayBuffer can neither be detached nor shrink.
  if (!Napi::Value(array_.Env(), buffer).IsArrayBuffer()) {
    tenure = Tenure::kStable;
    return;
  }
  store_ = holder_.hold(buffer);
  if (store_) tenure = Tenure::kHeld;
}

}  // namespace m3d
