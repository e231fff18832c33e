#include "node/backing_store.h"

#include "platform/library.h"

namespace m3d {
namespace {

// In the Itanium C++ ABI, a member function is called like a free one that takes `this` first.
struct V8Functions {
  BackingStore (*getBackingStore)(void* arrayBuffer);
  bool (*isResizable)(const void* store);
};

template <class Function>
void find(Function& function, const char* symbol) {
  function = reinterpret_cast<Function>(findSymbol(nullptr, symbol));
}

const V8Functions& v8() {
  static const V8Functions functions = [] {
    V8Functions found{};
#ifdef __GLIBCXX__
    // This name shows that V8's shared_ptr is libstdc++'s, like ours. On Windows it is not.
    if (findSymbol(nullptr,
                   "_ZN2v811ArrayBuffer3NewEPNS_7IsolateESt10shared_ptrINS_12BackingStoreEE")) {
      find(found.getBackingStore, "_ZN2v811ArrayBuffer15GetBackingStoreEv");
      find(found.isResizable, "_ZNK2v812BackingStore27IsResizableByUserJavaScriptEv");
    }
#endif
    return found;
  }();
  return functions;
}

}  // namespace

BackingStore backingStoreOf(napi_value arrayBuffer) {
  if (v8().getBackingStore == nullptr || v8().isResizable == nullptr) return nullptr;
  // A napi_value is a v8::Local, whose bits are the `this` of its methods.
  return v8().getBackingStore(arrayBuffer);
}

bool isResizable(const BackingStore& store) {
  const auto ask = v8().isResizable;
  return ask == nullptr || ask(store.get());
}

}  // namespace m3d
