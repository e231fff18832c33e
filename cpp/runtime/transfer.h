// Runs one staged or host command, as a pipeline of chunks. Each chunk passes up to three stages:
//
//                     fetch                host stage              send
//   upload                                 source -> slot          slot -> device
//   download          device -> slot       slot -> destination
//   between devices   device -> slot       slot -> other slot      other slot -> other device
//   on the host                            source -> destination
//
// Devices fetch and send while host threads work on other chunks. Chunks end in order. Where the
// source or the destination is a file, the host stage runs on a FileQueue, not on the thread pool.
#pragma once

#include "plan/chunker.h"
#include "runtime/host_copy.h"
#include "runtime/prefault.h"
#include "runtime/slot_claim.h"

namespace m3d {

class Transfer {
 public:
  struct Context {
    HostQueue& hostQueue;
    Task& stream;
    int priority;
    uint64_t threads;
  };

  // `lanes` fetch the source and send to the destination. Either may be null.
  Transfer(const Command& command, const Work& work, std::array<Lane*, 2> lanes, Context context);
  Transfer(const Transfer&) = delete;
  ~Transfer();

  // A download writes its destination only if `mayUnpack`. True if anything moved. Throws if a
  // device fails.
  bool advance(Driver driver, bool mayUnpack);
  // Stops the host threads and starts nothing more. It is done once the devices and disks are.
  void cancel();

  // Whether the devices have all their work, so that later commands may follow it.
  bool issued() const;
  bool isAllOnHost() const { return !hasMore() && onHost_ == chunks_.size(); }
  bool done() const { return !hasMore() && chunks_.empty(); }
  // Whether it waits for a fence or a file. Anything else that it waits for wakes the stream.
  bool polls() const;
  const std::array<Lane*, 2>& lanes() const { return lanes_; }
  // The host addresses that a download or host copy writes.
  Range written() const { return written_; }
  // Set if it cancelled itself, because a file failed or JavaScript took a borrowed buffer away.
  const std::optional<Error>& error() const { return error_; }

  const Command& command;

 private:
  struct StagedChunk {
    Chunk chunk;
    std::array<std::unique_ptr<Staging::Slot>, 2> slots;  // Of each lane.
    std::array<std::shared_ptr<Fence>, 2> fences;         // Behind the fetch, and the send.
    std::optional<HostCopy> hostCopy;
    std::optional<uint64_t> fileJob;
    std::optional<HostJob> job;  // Last, so that its threads leave before the rest goes.
  };

  bool hasMore() const { return !cancelled_ && !chunker_.done(); }
  // File threads sleep between pieces, and take long to wake, so they get more work ahead.
  uint64_t depth() const { return files_ ? 2 : 1; }
  bool hostHasRoom() const { return onHost_ - sent_ < tuning::chunksAtOnce() * depth(); }
  bool waitsForFiles() const { return files_ && !files_->isIdle(); }
  uint64_t chunkBytes() const;
  Store store() const;

  bool retireSent();
  bool sendCopied();
  bool startChunk();
  std::optional<uint64_t> admitChunk(Staging::Delay delay);
  bool startHostStage(Driver driver);
  Vector<Copy> hostCopies(const StagedChunk& staged) const;
  uint64_t threadsFor(const StagedChunk& staged);
  void issue(StagedChunk& staged, Side side);

  const std::array<Lane*, 2> lanes_;
  const Context context_;
  Vector<Copy> bound_;  // The command's copies, if they name scratch memory.
  const uint64_t chunkBytes_;
  Chunker chunker_;
  SlotClaim claim_;
  Range written_{UINT64_MAX, 0};
  std::optional<Prefault> prefault_;
  std::optional<bool> poolWasWarm_;

  // Oldest first: `sent_` are past the host stage, those up to `onHost_` in it, the rest before it.
  Vector<std::unique_ptr<StagedChunk>> chunks_;
  size_t sent_ = 0;
  size_t onHost_ = 0;
  bool waitsForPages_ = false;
  bool cancelled_ = false;
  std::optional<Error> error_;
  std::optional<FileQueue> files_;  // Last, so that its threads leave before the rest goes.
};

}  // namespace m3d
