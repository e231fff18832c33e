// The values that trade one route, kernel mode or use of threads for another. No result depends on
// them. Tests and the benchmark override them by name.
#pragma once

#include <atomic>
#include <string_view>

#include "base/arithmetic.h"

namespace m3d::tuning {

class Knob {
 public:
  Knob(std::string_view name, uint64_t standard) noexcept;

  uint64_t operator()() const { return value_.load(std::memory_order_relaxed); }

  // For the whole process. Throws if there is no such knob.
  static void set(std::string_view name, uint64_t value);
  static void resetAll();

 private:
  const std::string_view name_;
  const uint64_t standard_;
  std::atomic<uint64_t> value_;
  Knob* const next_;
};

#define M3D_KNOB(name, standard) inline Knob name(#name, standard)

// Routes

// Over the link, the copy engine beats a kernel from this row width up, and on this few rows.
M3D_KNOB(directRowBytes, 256);
M3D_KNOB(directRows, 1024);
M3D_KNOB(directHalfWideRows, 4096);  // For rows of half that width.
// It needs wider rows where they lie back to back in host memory and do not fill whole lines.
M3D_KNOB(directRaggedRowBytes, 768);
// Pinned rows narrower than this are gathered by host threads, once there are enough of them.
M3D_KNOB(thinPinnedRowBytes, 48);
M3D_KNOB(thinPinnedRows, 8192);

// From this size, host threads narrow or widen pinned elements so that fewer bytes cross the link.
M3D_KNOB(narrowedPinnedBytes, 256 * kKiB);

// Kernel modes (kernels/kernel.h)

// 0 turns one off, and its copies fall back on a more general one.
M3D_KNOB(simpleKernel, 1);
M3D_KNOB(packMode, 1);
M3D_KNOB(tileMode, 1);
M3D_KNOB(gatheredTileMode, 1);
M3D_KNOB(directConversion, 1);
// Misaligned rows of this many narrow words are moved as shifted 16-byte words instead.
M3D_KNOB(realignRowWords, 16);
// The sectors at the ends of such rows are fetched first, in a copy too large for the GPU's cache.
M3D_KNOB(fetchedEdgesBytes, 16 * kMiB);
// The sizes from which the shared-memory permute beats the other modes: for narrow elements over
// the link; and on the device for pixels and channels, for bytes that would move one by one, and
// for bytes that tiles could transpose.
M3D_KNOB(linkPermuteBytes, 64 * kKiB);
M3D_KNOB(channelPermuteBytes, 512 * kKiB);
M3D_KNOB(bytewisePermuteBytes, 4 * kMiB);
M3D_KNOB(tiledPermuteBytes, 32 * kMiB);

// Batches

// Copies up to this size share a launch with their neighbours in a batch, or in a stream.
M3D_KNOB(batchedBytes, 4 * kMiB);
M3D_KNOB(mergedBytes, 256 * kKiB);
M3D_KNOB(mergedCopies, 256);
// So many equally spaced boxes become one copy. Fewer would only give each pair a shape of its own.
M3D_KNOB(joinedCopies, 4);
// By this run, sending so large a table over the link has cost as much as allocating for it.
M3D_KNOB(runsToKeepTables, 8);
M3D_KNOB(keptTableBytes, 16 * kKiB);

// A table of which so much would cross the link again is first copied to the device.
M3D_KNOB(rereadTableBytes, 512 * kKiB);

// Staging

// Nothing overlaps a transfer's first and last chunk, while each chunk costs about as much as
// moving this many bytes. The best chunk is the geometric mean of this and the whole transfer.
M3D_KNOB(chunkCostBytes, 256 * kKiB);
M3D_KNOB(minChunkBytes, 512 * kKiB);
M3D_KNOB(maxChunkBytes, 4 * kMiB);
// A transfer gives the host threads so many chunks at a time, so that none waits for the end of
// one.
M3D_KNOB(chunksAtOnce, 3);
// An upload reuses so little of the staging area that its slots stay in the cache.
M3D_KNOB(uploadRingBytes, 16 * kMiB);

// Files

// Rows with a shorter gap between them are read as one. No page lies wholly inside such a gap.
M3D_KNOB(fileGapBytes, 4 * kKiB);
// A file system lets one thread write to a file at a time. The others prepare their pieces.
M3D_KNOB(fileWriteThreads, 4);
// Between a file and borrowed memory, bytes pass through a buffer of this size.
M3D_KNOB(fileBounceBytes, 4 * kMiB);

// Host loops

// 0 turns one off, as if the processor lacked it.
M3D_KNOB(vectorTranspose, 1);
M3D_KNOB(cldemote, 1);
// The widest vectors to use on x64, where the processor has them: 16, 32 (AVX2) or 64 (AVX-512).
M3D_KNOB(vectorBytes, 64);
// Host memory is written with non-temporal stores from this size up.
M3D_KNOB(streamingBytes, 1 * kMiB);
// So are staging slots, which the device reads slowly out of a core's cache.
M3D_KNOB(streamingUploadBytes, 64 * kKiB);
// So many threads outrun the link on so large an upload, and can afford stores that slow it less.
M3D_KNOB(demotingThreads, 12);
M3D_KNOB(demotedBytes, 8 * kMiB);
// A host transpose of this size finds its rows in no cache, and so moves them through a buffer.
M3D_KNOB(bufferedBytes, 8 * kMiB);

// Threads. These bytes are weighted by how slowly their layout is copied (host::weightOf).

// What a thread takes at a time: about this many pieces each, within these sizes.
M3D_KNOB(piecesPerThread, 4);
M3D_KNOB(minPieceBytes, 16 * kKiB);
M3D_KNOB(maxPieceBytes, 64 * kKiB);
// So little is copied on the spot, by whichever thread comes across it.
M3D_KNOB(inlineBytes, 96 * kKiB);
// A copy on the host of so few bytes, unweighted, needs no request, or is made within a burst of
// calls.
M3D_KNOB(tinyBytes, 16 * kKiB);
// The work that repays one more thread: if it must be woken, and if it is still spinning.
M3D_KNOB(coldThreadBytes, 1 * kMiB);
M3D_KNOB(warmThreadBytes, 32 * kKiB);
// How often the thread governor decides, and the share of a thread that it adds to the need.
M3D_KNOB(governorBytes, 24 * kMiB);
M3D_KNOB(spareThreadPercent, 40);
// Prefaulting leaves one core in so many to V8's collector, which would otherwise pause for longer.
M3D_KNOB(threadsPerCollectorCore, 4);
// Calls with this much host work wake the engine thread at once.
M3D_KNOB(handoverBytes, 2 * kMiB);

// Times

// The engine thread takes over smaller work only if the event loop has not come back in this time.
M3D_KNOB(graceMicros, 500);
// The bounds of a slice of the event loop. Between them it is 2/5 of the loop's own turn.
M3D_KNOB(minSliceMicros, 500);
M3D_KNOB(maxSliceMicros, 20'000);
// How long the event loop polls before it sleeps: by itself, and while the engine thread works.
M3D_KNOB(loopPollMicros, 2000);
M3D_KNOB(handoverPollMicros, 500);
// How long a thread that has run out of work spins before it sleeps.
M3D_KNOB(spinMicros, 200);
// How long a synchronous copy polls its completion flag before it asks the driver.
M3D_KNOB(flagPollMicros, 500);
// How long a cached block waits to be reused before it is freed.
M3D_KNOB(cacheMicros, 1'000'000);

#undef M3D_KNOB

}  // namespace m3d::tuning
