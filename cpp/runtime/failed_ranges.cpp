#include "runtime/failed_ranges.h"

#include <algorithm>

namespace m3d {
namespace {

// Steps of exact comparison. Past them, a request may fail that did not have to.
constexpr int64_t kStepsPerRequest = 1 << 14;
constexpr int64_t kStepsPerCopy = 64;

}  // namespace

void FailedRanges::add(const std::shared_ptr<Failure>& failure) {
  if (failure->unwritten.empty()) return;
  for (const Footprint& bytes : std::exchange(failure->unwritten, {})) {
    Cause* known = ranges_.findEqual(bytes);
    if (known != nullptr && known->failure->lastAffected <= failure->lastAffected) {
      *known = {std::min(known->firstId, failure->id), failure};
    } else {
      ranges_.add(bytes, {failure->id, failure});
    }
  }
  ++version_;
  failure->added = true;
  if (failure->lastAffected == Failure::kUnreported) {
    ++unreported_;
  } else {
    lastAffected_ = std::max(lastAffected_, failure->lastAffected);
  }
}

void FailedRanges::report(Failure& failure, uint64_t lastAffected) {
  if (failure.lastAffected != Failure::kUnreported) return;
  failure.lastAffected = lastAffected;
  if (!failure.added) return;
  --unreported_;
  lastAffected_ = std::max(lastAffected_, lastAffected);
}

std::shared_ptr<const Failure> FailedRanges::admit(uint64_t id, const Batch& batch) {
  int64_t budget = kStepsPerRequest;
  for (const Copy& copy : batch.copies) {
    if (ranges_.size() == 0) break;
    budget = std::max<int64_t>(budget, 0) + kStepsPerCopy;
    if (auto cause = copy.isFill() ? nullptr : findRead(id, copy.footprint(kSrc), budget)) {
      return cause;
    }
    // Should this request fail in its turn, it adds these bytes again.
    overwrite(id, copy.footprint(kDst), budget);
  }
  return nullptr;
}

std::shared_ptr<const Failure> FailedRanges::findRead(uint64_t id, const Footprint& read,
                                                      int64_t& budget) {
  std::shared_ptr<const Failure> found;
  ranges_.visitNear(read, [&](const Index::Entry& entry) {
    const auto& [firstId, failure] = entry.value;
    if (firstId >= id || id > failure->lastAffected || !overlaps(entry.bytes, read, budget)) {
      return Index::Verdict::kKeep;
    }
    found = failure;
    return Index::Verdict::kStop;
  });
  return found;
}

void FailedRanges::overwrite(uint64_t id, const Footprint& written, int64_t& budget) {
  std::vector<Index::Entry> remains;
  ranges_.visitNear(written, [&](const Index::Entry& entry) {
    if (entry.value.failure->id >= id || !overlaps(entry.bytes, written, budget)) {
      return Index::Verdict::kKeep;
    }
    std::vector<Footprint> rest;
    subtract(entry.bytes, written, budget, rest);
    for (const Footprint& part : rest) remains.push_back({part, entry.value});
    return Index::Verdict::kErase;
  });
  for (auto& [bytes, cause] : remains) ranges_.add(bytes, std::move(cause));
}

void FailedRanges::forgetBefore(uint64_t id) {
  ranges_.eraseIf([id](const Cause& cause) { return cause.failure->lastAffected < id; });
}

}  // namespace m3d
