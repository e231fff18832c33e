// Another addon, whose buffers are unmapped by their finalizer, so that a late access crashes.
#include <node_api.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>

static atomic_int mapped;  // Over all threads.

static void unmap(napi_env env, void* data, void* size) {
  munmap(data, (uintptr_t)size);
  --mapped;
}

static napi_value create(napi_env env, napi_callback_info info) {
  size_t count = 1;
  napi_value argument = NULL;
  napi_value buffer = NULL;
  uint32_t size = 0;
  napi_get_cb_info(env, info, &count, &argument, NULL, NULL);
  napi_get_value_uint32(env, argument, &size);
  void* data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) return NULL;
  void* hint = (void*)(uintptr_t)size;
  if (napi_create_external_buffer(env, size, data, unmap, hint, &buffer) == napi_ok) ++mapped;
  return buffer;
}

static napi_value countMapped(napi_env env, napi_callback_info info) {
  napi_value count = NULL;
  napi_create_int32(env, mapped, &count);
  return count;
}

NAPI_MODULE_INIT() {
  const napi_property_descriptor functions[] = {
      {.utf8name = "create", .method = create},
      {.utf8name = "countMapped", .method = countMapped},
  };
  napi_define_properties(env, exports, 2, functions);
  return exports;
}
