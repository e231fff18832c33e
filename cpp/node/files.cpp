// Files as memory.
#include "node/call.h"

namespace m3d {
namespace {

// What a file counts for towards V8's pressure to collect, so that forgotten ones are closed.
// V8 collects its whole heap for about every 64 MB, so more would slow the opening of many files.
constexpr uint64_t kPressureBytes = 128 * kKiB;

Napi::Value adoptFile(const Call& call) {
  auto file = std::make_shared<File>(static_cast<int>(call.count(0)),
                                     call.info[1].As<Napi::String>().Utf8Value(), call.flag(2));
  auto allocation = std::make_shared<Allocation>(Kind::kFile, 0, file->size());
  allocation->file = std::move(file);
  const auto memory = std::make_shared<Memory>(std::move(allocation));
  const uint64_t id = call.session.resources.add(memory, nullptr, kPressureBytes);
  return call.object({{"id", call.number(id)}, {"byteLength", call.number(memory->size)}});
}

// Waits for the disk on a thread of libuv's pool, as fs.fsync does.
class FileSync : public Napi::AsyncWorker {
 public:
  explicit FileSync(const Call& call)
      : AsyncWorker(call.env, "cuda-memcpy3d"),
        session_(call.session),
        allocation_(call.resource<Memory>(0, "file")->allocation),
        deferred_(call.env) {}

  Napi::Promise promise() const { return deferred_.Promise(); }

 private:
  void Execute() override {
    try {
      if (allocation_->file) allocation_->file->sync();
    } catch (const m3d::Error& error) {
      error_ = error;
    }
  }

  void OnOK() override {
    allocation_.reset();
    error_ ? deferred_.Reject(session_.toJs(*error_)) : deferred_.Resolve(Env().Undefined());
  }

  Session& session_;
  std::shared_ptr<Allocation> allocation_;
  Napi::Promise::Deferred deferred_;
  std::optional<m3d::Error> error_;
};

Napi::Value retainFile(const Call& call) {
  const auto allocation = call.resource<Memory>(0, "file")->allocation;
  return call.number(call.session.resources.add(std::make_shared<Memory>(allocation), nullptr));
}

Napi::Value syncFile(const Call& call) {
  auto* worker = new FileSync(call);  // It deletes itself.
  worker->Queue();
  return worker->promise();
}

Napi::Value collectGarbage(const Call& call) {
  call.session.collectGarbage();
  return {};
}

}  // namespace

std::span<const Export> fileExports() {
  static constexpr Export kExports[] = {{"adoptFile", adoptFile},
                                        {"retainFile", retainFile},
                                        {"syncFile", syncFile},
                                        {"collectGarbage", collectGarbage}};
  return kExports;
}

}  // namespace m3d
