#include "runtime/implicit_order.h"

#include <algorithm>

namespace m3d {

void ImplicitOrder::watch(Stream& stream) {
  if (std::ranges::find(logs_, stream.id, &Log::streamId) != logs_.end()) return;
  logs_.push_back({stream.id, stream.share()});
}

Vector<Stream*> ImplicitOrder::conflictsOf(const Batch& batch, Stream& stream) {
  Vector<Stream*> conflicts;
  for (size_t index = logs_.size(); index-- > 0;) {
    Log& log = logs_[index];
    if (log.streamId == stream.id) continue;
    const auto other = log.stream.lock();
    if (!other || other->idle()) {
      logs_.erase(logs_.begin() + static_cast<ptrdiff_t>(index));
      continue;
    }
    log.catchUp(*other);
    if (log.conflictsWith(batch, other->retiredJobs())) conflicts.push_back(other.get());
  }
  return conflicts;
}

void ImplicitOrder::Log::catchUp(const Stream& from) {
  const uint64_t retired = from.retiredJobs();
  if (loggedJobs <= retired) bySpace.clear();
  for (loggedJobs = std::max(loggedJobs, retired); loggedJobs < retired + from.jobs().size();) {
    const auto& request = from.jobs()[loggedJobs++ - retired].request;
    if (!request || !request->work.batch) continue;
    for (const Copy& copy : request->work.batch->copies) {
      for (const Side side : kSides) {
        if (copy.memory[side] == nullptr) continue;
        bySpace[copy.memory[side]->addressSpace()][side].stamp(copy.layout.range(side), loggedJobs);
        ++stamps;
      }
    }
  }
  if (stamps < sweepAt) return;
  stamps = 0;
  for (auto space = bySpace.begin(); space != bySpace.end();) {
    for (RangeMap& ranges : space->second) ranges.forgetUpTo(retired);
    const size_t left = space->second[kSrc].size() + space->second[kDst].size();
    stamps += left;
    space = left == 0 ? bySpace.erase(space) : std::next(space);
  }
  sweepAt = 2 * stamps + 64;
}

bool ImplicitOrder::Log::conflictsWith(const Batch& batch, uint64_t retiredJobs) {
  for (const Copy& copy : batch.copies) {
    for (const Side side : kSides) {
      if (copy.memory[side] == nullptr) continue;
      const auto space = bySpace.find(copy.memory[side]->addressSpace());
      if (space == bySpace.end()) continue;
      auto& [read, written] = space->second;
      const Range range = copy.layout.range(side);
      if (written.hasAfter(range, retiredJobs) ||
          (side == kDst && read.hasAfter(range, retiredJobs))) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace m3d
