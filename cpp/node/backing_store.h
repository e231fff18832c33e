// V8's hold on an ArrayBuffer's bytes. This is the one place that goes outside Node-API, which has
// no way to keep those bytes alive across a transfer.
#pragma once

#include <napi.h>

#include <memory>

namespace m3d {

// A std::shared_ptr<v8::BackingStore>. Release it on the JavaScript thread, before V8 shuts down.
using BackingStore = std::shared_ptr<void>;

// Null if the running binary does not export the functions. Call it only on a version of V8 that
// the tests run on: src-ts decides that.
BackingStore backingStoreOf(napi_value arrayBuffer);
// Then `resize` can take its pages away, held or not.
bool isResizable(const BackingStore& store);

}  // namespace m3d
