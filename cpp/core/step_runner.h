// Issues one step, a little at a time.
#pragma once

#include "core/flights.h"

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
  StepRunner(const Step& step, Device& device, Flights& flights);

  // Seal the flights between staged chunks, so that each slot comes free by itself.
  // Without a deadline, leaves all host work for later.
  Progress run(const std::shared_ptr<Request>& request, std::optional<Deadline> deadline);

 private:
  Progress runOnDevice();
  Progress runOnHost(Deadline deadline);
  Progress upload(Deadline deadline);
  Progress download(const std::shared_ptr<Request>& request);

  std::optional<uint64_t> place(LaunchTable& table);
  void keepOnDevice(LaunchTable& table, uint64_t slotAddress);
  HostWork writeHost(Vector<Copy> copies);
  Store slotStore(const Layout& packing) const;
  bool takeSlotForNextChunk();
  void issueChunk();
  void issueRun(std::array<Memory*, 2> memory, std::array<uint64_t, 2> address, uint64_t bytes);
  void issue(const Step& step, uint64_t tableAddress, bool touchesHost);
  Progress afterChunk(Progress unfinished);

  const Step& step_;
  Device& device_;
  Flights& flights_;
  bool managed_ = false;  // The device's side of a staged copy is one that the host can touch too.
  bool started_ = false;
  bool prefaulted_ = false;
  std::shared_ptr<Memory> mirror_;  // Set if chunks are transposed there.
  std::optional<Chunker> chunker_;
  std::optional<Chunk> chunk_;
  std::unique_ptr<Staging::Slot> slot_;
  std::optional<HostWork> work_;
};

}  // namespace m3d
