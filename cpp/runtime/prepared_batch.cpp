#include "runtime/prepared_batch.h"

#include "backend/heap.h"

namespace m3d {

Work PreparedBatch::workFor(Engine& engine, Stream& stream, std::optional<Route> forced) {
  const std::pair key(stream.id, stream.router(forced));
  if (compiledFor_ != key) {
    *this = PreparedBatch(batch_);
    commands_ = makeRecycled<CommandList>(batch_->copies, key.second);
    compiledFor_ = key;
  }
  if (++runs_ == tuning::runsToKeepTables() && !commands_->usesOtherBackends() &&
      commands_->tableBytes() >= tuning::keptTableBytes()) {
    uploadTables(engine, Device::of(stream));
  }
  if (upload_ && engine.hasSucceeded(*upload_)) upload_.reset();
  return {batch_, commands_, {}, upload_ ? nullptr : tables_};
}

void PreparedBatch::uploadTables(Engine& engine, Device& device) {
  const uint64_t bytes = commands_->tableBytes();
  std::shared_ptr<Memory> source;
  std::shared_ptr<Memory> tables;
  try {
    source = std::make_shared<Memory>(allocateOnHeap(Kind::kPageable, bytes));
    tables = device.own(device.allocator->allocate(Kind::kDevice, bytes, false));
  } catch (const Error& error) {
    device.noteError(error);
    return;  // They only save time.
  }
  for (const Command& command : commands_->commands()) {
    if (command.table) command.table->writeTo(source->address + command.tableOffset);
  }
  const Copy upload{{{source->address, tables->address}, bytes}, {source.get(), tables.get()}};
  Stream& stream = device.privateStream;
  upload_ = engine.runInBackground(
      Work::of(makeRecycled<Batch>(Batch{{upload}, {source, tables}}), stream.router({})), stream);
  tables_ = std::move(tables);
}

}  // namespace m3d
