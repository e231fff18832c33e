#include "node/host_buffer.h"

#include "base/error.h"

namespace m3d {

Range bytesOf(Napi::Value typedArray, const char* field) {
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
  const auto address = reinterpret_cast<uint64_t>(data);
  return {address, address + length * kElementBytes[type]};
}

HostBuffer::HostBuffer(Napi::Value typedArray, Range bytes, const char* field)
    : Memory(bytes.begin, bytes.end - bytes.begin),
      array_(Napi::Persistent(typedArray)),
      field_(field) {}

void HostBuffer::checkIntact() const {
  const Napi::HandleScope scope(array_.Env());
  const Range now = bytesOf(array_.Value(), field_);
  if (size > 0 && (now.begin != address || now.end < address + size)) {
    fail(kDetached, field_, "the buffer of ", field_, " has shrunk below ", size,
         " bytes; resize it only once the copy has settled");
  }
}

std::pair<std::shared_ptr<ExternalBuffer>, Napi::ArrayBuffer> ExternalBuffer::create(
    Napi::Env env, std::shared_ptr<Memory> memory) {
  const auto self = std::make_shared<ExternalBuffer>();
  self->memory_ = std::move(memory);
  const auto buffer =
      Napi::ArrayBuffer::New(env, reinterpret_cast<void*>(self->memory_->address),
                             self->memory_->size, [self](napi_env ending, void*) {
                               napi_remove_env_cleanup_hook(ending, onTeardown, self.get());
                               self->memory_.reset();
                               self->buffer_.Reset();
                             });
  self->buffer_ = Napi::Weak(buffer);
  // Hooks run newest first, so this one comes before Node's own, which detaches the buffer.
  napi_add_env_cleanup_hook(env, onTeardown, self.get());
  return {self, buffer};
}

bool ExternalBuffer::isAttached() const {
  if (!memory_) return false;
  const Napi::ArrayBuffer buffer = buffer_.Value();
  return !buffer.IsEmpty() && !buffer.IsDetached();
}

void ExternalBuffer::detach() {
  if (isAttached() && napi_detach_arraybuffer(buffer_.Env(), buffer_.Value()) == napi_ok) {
    memory_.reset();
  }
}

// Node finalizes the buffer with its thread, even if a transfer has taken the bytes to another.
// That thread may still read them, so they stay for good.
void ExternalBuffer::onTeardown(void* pointer) {
  auto& self = *static_cast<ExternalBuffer*>(pointer);
  const Napi::HandleScope scope(self.buffer_.Env());
  if (self.memory_ && !self.isAttached()) self.memory_->allocation->abandoned = true;
  self.memory_.reset();
}

}  // namespace m3d
