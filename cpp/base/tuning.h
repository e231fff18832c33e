// The thresholds that trade one route, or use of threads, for another. `npm run bench` measures
// them.
#pragma once

#include <chrono>
#include <cstdint>

namespace m3d {

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;
using Micros = std::chrono::microseconds;

inline constexpr uint64_t kKiB = 1024;
inline constexpr uint64_t kMiB = 1024 * kKiB;

namespace tuning {

// Over the link, the copy engine beats a kernel from this row width up, and on this few rows.
inline constexpr uint64_t kDirectRowBytes = 256;
inline constexpr uint64_t kDirectRows = 1024;
inline constexpr uint64_t kDirectHalfWideRows = 4096;  // For rows of half that width.
// It needs wider rows where they lie back to back in host memory and do not fill whole lines.
inline constexpr uint64_t kDirectRaggedRowBytes = 768;
// Pinned rows narrower than this are gathered by host threads, once there are enough of them.
inline constexpr uint64_t kThinPinnedRowBytes = 48;
inline constexpr uint64_t kThinPinnedRows = 8192;
// Misaligned rows of this many narrow words are moved as shifted 16-byte words instead.
inline constexpr uint64_t kRealignRowWords = 16;
// The sectors at the ends of such rows are fetched first, in a copy too large for the GPU's cache.
inline constexpr uint64_t kFetchedEdgesBytes = 16 * kMiB;
// The sizes from which a permute beats the kernel's other modes: for narrow elements over the link;
// and on the device for pixels and channels, for bytes that would move one by one, and for narrow
// elements that tiles could transpose.
inline constexpr uint64_t kLinkPermuteBytes = 64 * kKiB;
inline constexpr uint64_t kChannelPermuteBytes = 512 * kKiB;
inline constexpr uint64_t kBytewisePermuteBytes = 4 * kMiB;
inline constexpr uint64_t kNarrowPermuteBytes = 32 * kMiB;

// Copies up to this size share a launch with their neighbours in a batch, or in a queue.
inline constexpr uint64_t kBatchedBytes = 4 * kMiB;
inline constexpr uint64_t kMergedBytes = 256 * kKiB;
inline constexpr uint64_t kMergedCopies = 256;
// So many equally spaced boxes become one copy. Fewer would only give each pair a shape of its own.
inline constexpr uint64_t kJoinedCopies = 4;
// By this launch, sending so large a table over the link has cost as much as allocating for it.
inline constexpr uint64_t kLaunchesToKeepTable = 8;
inline constexpr uint64_t kKeptTableBytes = 16 * kKiB;

// Nothing overlaps a staged copy's first and last chunk, while each chunk costs about as much as
// moving this many bytes. The best chunk is the geometric mean of this and the whole copy.
inline constexpr uint64_t kChunkCostBytes = 256 * kKiB;
inline constexpr uint64_t kMinChunkBytes = 512 * kKiB;
inline constexpr uint64_t kMaxChunkBytes = 4 * kMiB;
// The pool has so many chunks at a time, so that no thread waits for the end of one.
inline constexpr uint64_t kChunksAtOnce = 3;
// An upload goes round so few slots that they stay in the cache.
inline constexpr uint64_t kUploadRingBytes = 8 * kMiB;
// If nothing else is pending, so little host work is done in its call, not on the loop's next turn.
inline constexpr uint64_t kEagerBytes = 64 * kKiB;

// What a host thread takes at a time: about this many pieces each, within these sizes.
inline constexpr uint64_t kPiecesPerThread = 4;
inline constexpr uint64_t kMinPieceBytes = 16 * kKiB;
inline constexpr uint64_t kMaxPieceBytes = 128 * kKiB;
// Waking the pool costs more than copying this much alone.
inline constexpr uint64_t kSoloBytes = 96 * kKiB;
// Host memory is written past the caches from this size up.
inline constexpr uint64_t kStreamingBytes = 1 * kMiB;
// So are slots, which the device reads slowly out of a core's cache.
inline constexpr uint64_t kStreamingUploadBytes = 64 * kKiB;
// So many threads outrun the link on so large an upload, and can afford stores that slow it less.
inline constexpr uint64_t kDemotingThreads = 12;
inline constexpr uint64_t kDemotedBytes = 8 * kMiB;
// A host transpose of this size finds its rows in no cache, and so moves them through a buffer.
inline constexpr uint64_t kBufferedBytes = 8 * kMiB;
// An upload sheds threads after this much. Any sooner, they would spin until the copy ends anyway.
inline constexpr uint64_t kUnpacedBytes = 64 * kMiB;

// Faulting a result in leaves a core in so many to the collector, which would pause for longer.
inline constexpr uint64_t kThreadsPerCollectorCore = 4;
// So many threads do that without the help of the JavaScript thread.
inline constexpr uint64_t kUnaidedHelpers = 4;

// How long disposed memory waits for an allocation of its size before it is freed.
inline constexpr uint64_t kSpareMicros = 100'000;

// The longest turn on the event loop, and how long a thread polls before it waits another way.
inline constexpr uint64_t kSliceMicros = 500;
inline constexpr uint64_t kLoopPollMicros = 2000;
inline constexpr uint64_t kPoolPollMicros = 200;
inline constexpr uint64_t kFlagPollMicros = 500;

}  // namespace tuning
}  // namespace m3d
