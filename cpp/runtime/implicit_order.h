// Orders the default streams of different devices, and the one for host copies, wherever their
// copies touch the same bytes. It compares address ranges, and so may order more than it must.
//
// While only one of them has work it records nothing.
#pragma once

#include "geometry/range_map.h"
#include "runtime/stream.h"

namespace m3d {

class ImplicitOrder {
 public:
  // The other default streams that the batch must wait for, if it goes to this default stream.
  Vector<Stream*> conflictsOf(const Batch& batch, Stream& stream);
  // Call before a job is added to a default stream.
  void watch(Stream& stream);

 private:
  // What a stream's jobs read and write, stamped with their numbers.
  struct Log {
    void catchUp(const Stream& from);
    bool conflictsWith(const Batch& batch, uint64_t retiredJobs);

    uint64_t streamId;
    std::weak_ptr<Stream> stream;
    uint64_t loggedJobs = 0;
    size_t stamps = 0;  // Bounds the size of the maps.
    size_t sweepAt = 0;
    std::map<uintptr_t, std::array<RangeMap, 2>> bySpace;  // And then by side.
  };

  std::vector<Log> logs_;
};

}  // namespace m3d
