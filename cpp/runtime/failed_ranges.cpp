#include "runtime/failed_ranges.h"

#include <algorithm>

namespace m3d {

void FailedRanges::add(uint64_t id, const Batch& batch, const Error& cause) {
  for (const Copy& copy : batch.copies) {
    if (copy.memory[kDst]->fresh) continue;
    const Footprint bytes(copy, kDst);
    const Failure& failure = failures_.try_emplace(id, Failure{cause}).first->second;
    marks_.emplace(std::pair(bytes.space, bytes.range.begin), Mark{bytes, id, &failure});
    longestMark_ = std::max(longestMark_, bytes.range.end - bytes.range.begin);
    ++version_;
  }
}

void FailedRanges::limit(uint64_t id, uint64_t lastAffected) {
  const auto found = failures_.find(id);
  if (found != failures_.end()) {
    found->second.lastAffected = std::min(found->second.lastAffected, lastAffected);
  }
}

// The first mark near `bytes` that concerns request `id` and passes the test.
template <class Test>
const FailedRanges::Mark* FailedRanges::find(uint64_t id, const Footprint& bytes, Test test) {
  const auto end = marks_.lower_bound({bytes.space, bytes.range.end});
  const uint64_t from = bytes.range.begin - std::min(bytes.range.begin, longestMark_);
  for (auto at = marks_.lower_bound({bytes.space, from}); at != end; ++at) {
    Mark& mark = at->second;
    if (mark.failedId < id && id <= std::min(mark.failure->lastAffected, mark.overwrittenBy) &&
        test(mark)) {
      return &mark;
    }
  }
  return nullptr;
}

const Error* FailedRanges::admit(uint64_t id, const Batch& batch) {
  for (const Copy& copy : batch.copies) {
    if (copy.isFill()) continue;
    const Footprint read(copy, kSrc);
    const Mark* stale =
        find(id, read, [&](const Mark& mark) { return mayOverlap(mark.bytes, read); });
    if (stale != nullptr) return &stale->failure->cause;
  }
  // Should this request fail in its turn, it leaves marks of its own.
  for (const Copy& copy : batch.copies) {
    const Footprint written(copy, kDst);
    find(id, written, [&](Mark& mark) {
      if (covers(written, mark.bytes)) mark.overwrittenBy = id;
      return false;
    });
  }
  return nullptr;
}

void FailedRanges::forgetBefore(uint64_t id) {
  std::erase_if(marks_, [id](const auto& entry) {
    return std::min(entry.second.failure->lastAffected, entry.second.overwrittenBy) < id;
  });
  std::erase_if(failures_, [id](const auto& entry) { return entry.second.lastAffected < id; });
  if (!marks_.empty()) return;
  failures_.clear();
  longestMark_ = 0;
}

}  // namespace m3d
