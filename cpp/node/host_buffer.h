// JavaScript's buffers as memory, and our memory as a JavaScript buffer.
#pragma once

#include <napi.h>

#include "copy/memory.h"
#include "geometry/layout.h"

namespace m3d {

// Where a typed array's bytes are right now. Throws ERR_DETACHED, blaming `field`.
Range bytesOf(Napi::Value typedArray, const char* field);

// An ordinary typed array. A reference keeps the object alive but not its bytes, which JavaScript
// can transfer or shrink whenever it runs.
class HostBuffer : public Memory {
 public:
  HostBuffer(Napi::Value typedArray, Range bytes, const char* field);
  void checkIntact() const override;

 private:
  Napi::Reference<Napi::Value> array_;
  const char* field_;
};

// An ArrayBuffer over pinned or managed memory, which it keeps alive.
class ExternalBuffer {
 public:
  static std::pair<std::shared_ptr<ExternalBuffer>, Napi::ArrayBuffer> create(
      Napi::Env env, std::shared_ptr<Memory> memory);

  // Lets go of the memory, unless a transfer has moved it to a buffer that we cannot reach.
  void detach();

 private:
  static void onTeardown(void* self);
  bool isAttached() const;

  std::shared_ptr<Memory> memory_;
  Napi::Reference<Napi::ArrayBuffer> buffer_;  // Weak.
};

}  // namespace m3d
