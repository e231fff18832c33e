// JavaScript's buffers as memory.
#pragma once

#include "copy/memory.h"
#include "geometry/layout.h"
#include "node/backing_store.h"

namespace m3d {

// Where a typed array's bytes are right now. Throws ERR_DETACHED, blaming `field`.
Range bytesOf(Napi::Value typedArray, const char* field, napi_value* itsBuffer = nullptr);

// Holds the backing stores of one session's buffers, so that threads can touch them at any time.
//
// When a worker ends, Node frees other addons' external buffers, held or not, before it calls any
// cleanup hook. It frees the newest first. So after taking a hold we make a tiny external buffer
// of our own, the sentinel, whose finalizer stops the threads in time.
class BufferHolder {
 public:
  // `isSafe` says that on this runtime a hold protects a buffer of fixed length from everything.
  BufferHolder(Napi::Env env, bool isSafe, std::function<void()> stopThreads);

  // Null if the buffer cannot be held. Call `plantSentinel` before returning to JavaScript.
  BackingStore hold(napi_value arrayBuffer);
  void plantSentinel();

 private:
  struct Alarm {
    std::function<void()> stopThreads;
    uint64_t newest = 0;  // Older sentinels are simply collected.
  };

  const Napi::Env env_;
  const bool isSafe_;
  const std::shared_ptr<Alarm> alarm_;
  bool needsSentinel_ = false;
  Napi::Reference<Napi::ArrayBuffer> sentinel_;
};

// An ordinary typed array. A reference keeps the object alive but not its bytes, which JavaScript
// can transfer or shrink whenever it runs. So they are borrowed until they are held.
class HostBuffer : public Memory {
 public:
  HostBuffer(Napi::Value typedArray, Range bytes, const char* field, BufferHolder& holder);

  void checkIntact() const override;
  void hold() override;
  // The same, and quicker, given the array's buffer.
  void hold(napi_value buffer);

 private:
  Napi::Reference<Napi::Value> array_;
  const char* field_;
  BufferHolder& holder_;
  BackingStore store_;
};

}  // namespace m3d
