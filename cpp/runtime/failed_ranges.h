// The bytes that failed copies were to write, less those that have been written since. A request
// that was made after the failed one, but before its caller could know, must not read them.
#pragma once

#include "base/error.h"
#include "copy/copy.h"
#include "geometry/footprint_index.h"

namespace m3d {

struct Failure {
  static constexpr uint64_t kUnreported = UINT64_MAX;

  Error error;
  uint64_t id;
  std::vector<Footprint> unwritten;  // Until they move to the FailedRanges.
  uint64_t lastAffected = kUnreported;
  bool added = false;
};

// Requests must come here in the order in which they take effect.
class FailedRanges {
 public:
  // False if request `id` is sure not to depend on any failure.
  bool mayAffect(uint64_t id) const { return unreported_ > 0 || id <= lastAffected_; }
  bool hasUnreported() const { return unreported_ > 0; }
  // Changes whenever bytes are added.
  uint64_t version() const { return version_; }
  uint64_t size() const { return ranges_.size(); }

  void add(const std::shared_ptr<Failure>& failure);
  // The caller has heard of the failure, so requests after `lastAffected` are on their own.
  void report(Failure& failure, uint64_t lastAffected);
  // The failure that the batch depends on, if any. Otherwise what it overwrites is sound again.
  std::shared_ptr<const Failure> admit(uint64_t id, const Batch& batch);
  // Forgets the failures that no request from `id` on can depend on.
  void forgetBefore(uint64_t id);

 private:
  struct Cause {
    uint64_t firstId;  // Of the requests that failed on these very bytes.
    std::shared_ptr<const Failure> failure;
  };
  using Index = FootprintIndex<Cause>;

  std::shared_ptr<const Failure> findRead(uint64_t id, const Footprint& read, int64_t& budget);
  void overwrite(uint64_t id, const Footprint& written, int64_t& budget);

  Index ranges_;
  uint64_t version_ = 0;
  uint64_t unreported_ = 0;
  uint64_t lastAffected_ = 0;
};

}  // namespace m3d
