// One call from the facade, and the tables that expose native functions to it.
#pragma once

#include <span>

#include "node/session.h"

namespace m3d {

// The facade checks what users pass. This only makes sure that nothing else can reach C++.
inline int64_t toInteger(double value) {
  constexpr double kSafe = 9007199254740991.0;
  if (!(value >= -kSafe && value <= kSafe)) fail(kInvalidArgument, "", "a number is out of range");
  return static_cast<int64_t>(value);
}

struct Call {
  int64_t integer(size_t index) const {
    return toInteger(info[index].As<Napi::Number>().DoubleValue());
  }
  uint64_t count(size_t index) const { return std::max<int64_t>(integer(index), 0); }
  bool flag(size_t index) const { return info[index].As<Napi::Boolean>().Value(); }
  uint64_t bigint(size_t index) const {
    bool lossless = false;
    return info[index].As<Napi::BigInt>().Uint64Value(&lossless);
  }
  std::span<double> numbers(size_t index) const {
    void* data = nullptr;
    size_t bytes = 0;
    NAPI_THROW_IF_FAILED(env, napi_get_arraybuffer_info(env, info[index], &data, &bytes), {});
    return {static_cast<double*>(data), bytes / sizeof(double)};
  }
  template <class T>
  std::shared_ptr<T> resource(size_t index, const char* field) const {
    return session.resources.get<T>(count(index), field);
  }
  std::shared_ptr<Device> device() const { return resource<Device>(0, "device"); }
  Stream& stream() const { return session.resources.stream(count(0)); }

  Napi::Value number(uint64_t value) const {
    return Napi::Number::New(env, static_cast<double>(value));
  }
  Napi::Object object(std::initializer_list<std::pair<const char*, Napi::Value>> fields) const {
    auto result = Napi::Object::New(env);
    for (const auto& [name, value] : fields) {
      result.DefineProperty(Napi::PropertyDescriptor::Value(name, value, napi_default_jsproperty));
    }
    return result;
  }
  Napi::Value text(const std::string& value) const { return Napi::String::New(env, value); }

  const Napi::CallbackInfo& info;
  Session& session;
  Napi::Env env;
};

struct Export {
  const char* name;
  Napi::Value (*function)(const Call&);
};

std::span<const Export> deviceExports();
std::span<const Export> memoryExports();
std::span<const Export> fileExports();
std::span<const Export> copyExports();
std::span<const Export> sharingExports();
std::span<const Export> testingExports();

}  // namespace m3d
