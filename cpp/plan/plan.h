// Plans a batch: which device makes each copy, and which copies need a buffer in between.
#pragma once

#include "plan/steps.h"

namespace m3d {

class Stream;

struct Plan {
  struct Leg {
    Stream* stream;
    Steps steps;
  };

  // Allocates whatever scratch memory the copies need.
  Plan(std::shared_ptr<const Batch> batch, Stream& stream, std::optional<Route> forced);

  bool writesOnlyResults() const {
    return batch->copies.size() == 1 && batch->copies.front().memory[kDst]->fresh;
  }

  std::shared_ptr<const Batch> batch;
  uint64_t bytes = 0;
  Vector<Leg> legs;
  // The default streams of other devices whose memory takes part.
  std::vector<Stream*> others;
  std::vector<std::shared_ptr<Memory>> scratch;
};

// The route of a batch whose whole plan would be one operation on the stream's queue.
std::optional<Route> loneRoute(const Batch& batch, Stream& stream, std::optional<Route> forced);

struct Explanation {
  Choice choice;
  bool overlapping;
};

Explanation explain(const Copy& copy, Stream& stream, std::optional<Route> forced);

// The device whose default stream takes a batch, if any of its memory has one.
Device* homeOf(const Batch& batch);

}  // namespace m3d
