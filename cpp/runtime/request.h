// One call from JavaScript, from its submission until its outcome is taken.
#pragma once

#include "plan/command_list.h"
#include "runtime/failed_ranges.h"

namespace m3d {

class DeviceState;
class Lane;
class Task;

// A command list, with the memory for one run of it. It may hold JavaScript objects, so only the
// JavaScript thread makes, moves and destroys it.
struct Work {
  static Work of(std::shared_ptr<const Batch> batch, const Router& router) {
    auto commands = makeRecycled<CommandList>(batch->copies, router);
    return {std::move(batch), std::move(commands)};
  }

  // The same copy, with real memory in place of any stand-in for scratch.
  Copy bind(Copy copy) const {
    for (size_t index = 0; index < scratch.size(); ++index) {
      for (const Side side : kSides) {
        if (copy.memory[side] != commands->scratch()[index].standIn.get()) continue;
        copy.memory[side] = scratch[index].get();
        copy.layout.address[side] += scratch[index]->address;
      }
    }
    return copy;
  }

  std::shared_ptr<const Batch> batch;  // What it reads and writes. It keeps that memory alive.
  std::shared_ptr<const CommandList> commands;
  Vector<std::shared_ptr<Memory>> scratch;  // One for each of the list's.
  std::shared_ptr<Memory> tables;           // The list's launch tables, if the device has them.
};

struct Request {
  enum class Caller : uint8_t {
    kBlocks,        // A synchronous call, or the library's own work.
    kAwaitsCopy,    // It counts towards maxQueueDepth.
    kAwaitsOthers,  // A synchronize(), which is never refused.
  };

  uint64_t id = 0;
  Caller caller = Caller::kBlocks;
  std::shared_ptr<DeviceState> device;
  Work work;  // Empty for a wait. The engine does not read it once `finished` is set.
  std::shared_ptr<Failure> failure;
  Task* stream = nullptr;
  Vector<Lane*> otherLanes;  // Those of other devices, which it has to itself while it runs.
  uint64_t admittedAt = 0;   // The version of the failed ranges that it was last checked against.
  uint64_t unfinishedParts = 1;
  bool cancellable = false;
  bool countsBytes = true;  // Towards bytesByRoute, which leaves out the library's own work.
  bool started = false;
  bool finished = false;  // Nothing will touch its memory again.
};

}  // namespace m3d
