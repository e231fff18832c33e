// Issues one step, a little at a time.
#pragma once

#include "runtime/submissions.h"
#include "runtime/thread_governor.h"

namespace m3d {

enum class Progress : uint8_t {
  kBlocked,
  kIssued,    // More is left, and is cheap to issue.
  kLaboured,  // More is left, and other streams should get a turn first.
  kDone,
};

// `route` is kDirect or kKernel.
void issueCopy(Queue& queue, const Copy& copy, Route route);

class StepRunner {
 public:
  StepRunner(const Step& step, Device& device, Submissions& flights);

  // Seal the flights between staged chunks, so that each slot comes free by itself.
  // Without a deadline, leaves all host work for later.
  Progress run(const std::shared_ptr<Request>& request, std::optional<Deadline> deadline);

 private:
  // A chunk, with its slot if it is staged.
  struct Load {
    Chunk chunk;
    std::unique_ptr<Staging::Slot> slot;
    std::unique_ptr<HostWork> work;  // After the slot, to which its helpers write.
  };

  Progress runOnDevice();
  Progress copyOrPack(Deadline deadline);
  Progress download(const std::shared_ptr<Request>& request);

  std::optional<uint64_t> place(LaunchTable& table);
  void keepOnDevice(LaunchTable& table, uint64_t slotAddress);
  std::unique_ptr<HostWork> writeHost(Vector<Copy> copies);
  Store slotStore() const;
  std::optional<Load> nextInSlot();
  std::optional<Load> nextForHost();
  void issueChunk(Load& load);
  void issue(const Step& step, uint64_t tableAddress, bool touchesHost);
  bool hasChunks() const { return chunk_ || !chunker_->done(); }

  const Step& step_;
  Device& device_;
  Submissions& submissions_;
  ThreadGovernor pace_;
  bool managed_ = false;  // The device's side of a staged copy is one that the host can touch too.
  bool started_ = false;
  bool pastFirstChunk_ = false;
  std::optional<Chunker> chunker_;
  std::optional<Chunk> chunk_;  // It waits for a slot.
  Vector<Load> loads_;          // Those that the host is at work on, oldest first.
};

}  // namespace m3d
