// A batch that is checked and compiled once, and run many times.
#pragma once

#include "runtime/engine.h"

namespace m3d {

class PreparedBatch {
 public:
  explicit PreparedBatch(std::shared_ptr<const Batch> batch) : batch_(std::move(batch)) {}

  // Null once it has been cleared.
  const std::shared_ptr<const Batch>& batch() const { return batch_; }
  void clear() { *this = PreparedBatch(nullptr); }

  // The work of one run, without its scratch memory.
  Work workFor(Engine& engine, Stream& stream, std::optional<Route> forced);

 private:
  void uploadTables(Engine& engine, Device& device);

  std::shared_ptr<const Batch> batch_;
  // The commands of the last run, and what they were compiled for.
  std::shared_ptr<const CommandList> commands_;
  std::optional<std::pair<uint64_t, Router>> compiledFor_;
  uint64_t runs_ = 0;
  // Launch tables that are used again and again move to the device.
  std::shared_ptr<Memory> tables_;
  std::shared_ptr<const Request> upload_;  // Null once they have arrived.
};

}  // namespace m3d
