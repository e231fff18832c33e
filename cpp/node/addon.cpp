// The addon's entry point. binding.d.ts describes what it exports.
#include "node/call.h"
#include "platform/library.h"
#include "platform/pages.h"

namespace m3d {
namespace {

Napi::Value invoke(const Export& exported, Session& session, const Napi::CallbackInfo& info) {
  const auto raise = [&](const Error& error) {
    return Napi::Error(info.Env(), session.toJs(error));
  };
  try {
    return exported.function({info, session, info.Env()});
  } catch (const Error& error) {
    throw raise(error);
  } catch (const Napi::Error&) {
    throw;
  } catch (const std::exception& error) {
    throw raise(outOfHostResources(error));
  }
}

Napi::Value createSession(const Napi::CallbackInfo& info) {
  const Napi::Env env = info.Env();
  const Session::Options options{info[1].As<Napi::Number>().Uint32Value(),
                                 info[2].As<Napi::Number>().Uint32Value(),
                                 info[3].As<Napi::Boolean>(), info[4].As<Napi::Boolean>()};
  setPhysicalMemoryBytes(info[5].As<Napi::Number>().Int64Value());
  Session& session = Session::create(info[0].As<Napi::Function>(), options);
  auto functions = Napi::Object::New(env);
  for (const auto table : {deviceExports(), memoryExports(), fileExports(), copyExports(),
                           sharingExports(), testingExports()}) {
    for (const Export& exported : table) {
      const auto call = [&](const Napi::CallbackInfo& arguments) {
        return invoke(exported, session, arguments);
      };
      functions[exported.name] = Napi::Function::New(env, call, exported.name);
    }
  }
  return functions;
}

Napi::Object initialize(Napi::Env env, Napi::Object exports) {
  keepThisLibraryLoaded();
  exports["createSession"] = Napi::Function::New<createSession>(env);
  return exports;
}

}  // namespace

NODE_API_MODULE(cuda_memcpy3d, initialize)

}  // namespace m3d
