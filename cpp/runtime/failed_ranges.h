// The bytes that failed copies were to write. A request that was made after the failed one, and
// before its caller could know of the failure, must not read them.
#pragma once

#include <map>

#include "base/error.h"
#include "plan/waves.h"

namespace m3d {

class FailedRanges {
 public:
  bool empty() const { return marks_.empty(); }
  // Changes whenever bytes are added.
  uint64_t version() const { return version_; }

  void add(uint64_t id, const Batch& batch, const Error& cause);
  // The caller has heard of the failure of `id`, so requests after `lastAffected` are on their own.
  void limit(uint64_t id, uint64_t lastAffected);
  // Why request `id` must not run, if it must not. Otherwise what it overwrites is sound again.
  const Error* admit(uint64_t id, const Batch& batch);
  // Forgets failures that no request from `id` on can depend upon.
  void forgetBefore(uint64_t id);

 private:
  struct Failure {
    Error cause;
    uint64_t lastAffected = UINT64_MAX;
  };
  struct Mark {
    Footprint bytes;
    uint64_t failedId;
    const Failure* failure;
    uint64_t overwrittenBy = UINT64_MAX;
  };

  template <class Test>
  const Mark* find(uint64_t id, const Footprint& bytes, Test test);

  std::map<uint64_t, Failure> failures_;                       // By request.
  std::multimap<std::pair<uintptr_t, uint64_t>, Mark> marks_;  // By address space and first byte.
  uint64_t longestMark_ = 0;
  uint64_t version_ = 0;
};

}  // namespace m3d
