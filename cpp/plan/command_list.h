// What a call compiles to: commands that one stream runs in order.
//
//   Batch -> overlapping copies are split in two, through scratch memory
//         -> waves of independent copies (waves.h); the parts of one copy are a wave
//         -> boxes on a grid are joined (coalesce.h)
//         -> each copy gets a route (route.h), and those that can share a command do
//
// A list is plain data. It holds no stream and no memory of its own, so it can run again and again.
#pragma once

#include <span>

#include "plan/route.h"

namespace m3d {

// Copies that take one route and do not depend on each other:
//   kDirect  one DMA
//   kKernel  one launch, of one copy or of a table
//   kStaged  a transfer through staging slots
//   kHost    a transfer that needs none
struct Command {
  bool isDownload() const { return route == Route::kStaged && movers[kDst] == nullptr; }
  std::string toString() const;

  Route route;
  Movers movers;
  Vector<Copy> copies;  // Empty if there is a table.
  std::unique_ptr<LaunchTable> table;
  uint64_t tableOffset = 0;  // Where the table starts, if all those of the list lie back to back.
  uint64_t bytes = 0;
  // Whether a queue touches memory of the caller's that host threads can touch too.
  bool sharesHostMemory = false;
  bool usesFiles = false;  // Each of its copies does, or none.
};

// The buffer in the middle of overlapping copies, which take turns in it. Commands name a stand-in
// at address 0, and each run supplies the real memory.
struct Scratch {
  const Backend* backend;  // Null for host memory.
  uint64_t bytes;
  std::unique_ptr<Memory> standIn;
};

class CommandList {
 public:
  CommandList(std::span<const Copy> copies, const Router& router);

  // For copies that are known not to depend on each other, nor to overlap themselves.
  static CommandList ofIndependent(std::span<const Copy> copies, const Router& router);

  std::span<const Command> commands() const { return commands_; }
  std::span<const Scratch> scratch() const { return scratch_; }
  // The size of the copies. An overlapping one counts once, and a converting one by its narrower
  // side.
  uint64_t bytes() const { return bytes_; }
  uint64_t hostBytes() const { return hostBytes_; }
  uint64_t tableBytes() const { return tableBytes_; }
  bool usesOtherBackends() const { return usesOtherBackends_; }

  // One line for each command.
  std::string toString() const;

 private:
  CommandList() = default;

  void addSequence(std::span<const Copy> copies, const Router& router);
  void addOverlapping(std::span<const Copy> parts, const Router& router);
  void addWave(std::span<const Copy> wave, const Router& router, bool usesScratch = false);
  void addBounced(std::span<const Copy> copies, const Router& router);
  Memory& scratchOn(const Backend* backend, const Copy& copy, uint64_t bytes);

  Vector<Command> commands_;
  Vector<Scratch> scratch_;
  uint64_t bytes_ = 0;
  uint64_t hostBytes_ = 0;
  uint64_t tableBytes_ = 0;
  bool usesOtherBackends_ = false;
};

}  // namespace m3d
