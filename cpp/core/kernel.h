// The copy kernel. nvcc compiles it for the GPU, and the CPU device runs the very same code.
//
// A block of threads moves a fixed share of a Shape, in one of four ways:
//   words    one aligned word of 1 to 16 bytes per item; any strides, fills and arrays
//   realign  one aligned 16-byte word of the destination per item, shifted together from the two
//            source words that cover it; for wide rows at odd addresses
//   pack     likewise, but straight through a dense destination, so that a word may span two rows;
//            for writing over the link, which is slow on anything but whole lines
//   tiles    a tile read along the source's fastest axis into shared memory, then written along
//            the destination's; for transposes. Narrow elements are gathered into 4-byte words.
//
// A simple copy takes one of the first two ways, between linear memories, with few axes and 32-bit
// offsets. Its code is so much shorter that it starts sooner and keeps twice the threads running.
#pragma once

#include <type_traits>

#include "core/kernel_words.h"

#ifdef __CUDACC__
#define M3D_PRAGMA(text) _Pragma(#text)
#else
#define M3D_PRAGMA(text)
#endif
#define M3D_UNROLL M3D_PRAGMA(unroll)
#define M3D_UNROLL_BY(count) M3D_PRAGMA(unroll count)

namespace m3d::kernel {

// Returns the position along the axis, and leaves the index into the remaining axes.
M3D_KERNEL uint32_t split(uint32_t& index, const Axis& axis) {
  const uint32_t whole = index;
  index = (static_cast<uint32_t>(uint64_t{whole} * axis.magic >> 32) + whole) >> axis.shift;
  return whole - index * axis.size;
}

template <class Offset>
M3D_KERNEL void step(Ends<Offset>& at, const Axis& axis, uint32_t position) {
  at.src += position * static_cast<Offset>(axis.srcStride);
  at.dst += position * static_cast<Offset>(axis.dstStride);
}

// Finds several items at once, so that each axis is fetched once. Unused axes are zeros.
template <bool kSimple = false, uint32_t kCount>
M3D_KERNEL void locate(const Shape& shape, uint32_t firstAxis, Addresses base,
                       uint32_t (&index)[kCount], Addresses (&at)[kCount]) {
  using Offset = std::conditional_t<kSimple, uint32_t, uint64_t>;
  using Signed = std::make_signed_t<Offset>;
  const uint32_t rank = kSimple ? kSimpleRank : shape.rank;
  Ends<Offset> offset[kCount] = {};
  M3D_UNROLL_BY((kSimple ? kSimpleRank : 1))
  for (uint32_t a = firstAxis; a + 1 < rank; ++a) {
    const Axis axis = shape.axes[a];
    M3D_UNROLL
    for (uint32_t k = 0; k < kCount; ++k) step(offset[k], axis, split(index[k], axis));
  }
  const Axis last = shape.axes[rank - 1];
  M3D_UNROLL
  for (uint32_t k = 0; k < kCount; ++k) {
    step(offset[k], last, index[k]);
    at[k] = {base.src + static_cast<Signed>(offset[k].src),
             base.dst + static_cast<Signed>(offset[k].dst)};
  }
}

template <bool kSimple, class Word>
M3D_KERNEL void moveWords(const Shape& shape, Addresses base, uint32_t block, uint32_t thread) {
  constexpr uint32_t kItems = itemsPerThread(kSimple, sizeof(Word));
  const uint32_t item = block * kItems * kThreads + thread;
  uint32_t index[kItems];
  Addresses at[kItems];
  Word words[kItems] = {};
  M3D_UNROLL
  for (uint32_t k = 0; k < kItems; ++k) index[k] = item + k * kThreads;
  locate<kSimple>(shape, 0, base, index, at);
  M3D_UNROLL
  for (uint32_t k = 0; k < kItems; ++k) {
    if (item + k * kThreads >= shape.items) break;
    if (shape.srcAccess == Access::kPattern) {
      words[k] = patternAt<Word>(shape.srcObject, at[k].dst);
    } else if (kSimple || shape.srcAccess == Access::kLinear) {
      words[k] = wordAt<Word>(at[k].src);
    } else {
      words[k] = loadSurface<Word>(shape.srcAccess, shape.srcObject, Coordinates(at[k].src));
    }
  }
  M3D_UNROLL
  for (uint32_t k = 0; k < kItems; ++k) {
    if (item + k * kThreads >= shape.items) break;
    if (kSimple || shape.dstAccess == Access::kLinear) {
      wordAt<Word>(at[k].dst) = words[k];
    } else {
      storeSurface(shape.dstAccess, shape.dstObject, Coordinates(at[k].dst), words[k]);
    }
  }
}

// axes[0] counts the words that a row of at least 16 bytes can touch.
template <bool kSimple>
M3D_KERNEL void moveRealigned(const Shape& shape, Addresses base, uint32_t block, uint32_t thread) {
  constexpr uint32_t kItems = itemsPerThread(kSimple, 16);
  const uint32_t item = block * kItems * kThreads + thread;
  uint32_t index[kItems];
  uint32_t word[kItems];
  Addresses at[kItems];
  M3D_UNROLL
  for (uint32_t k = 0; k < kItems; ++k) {
    index[k] = item + k * kThreads;
    word[k] = split(index[k], shape.axes[0]);
  }
  locate<kSimple>(shape, 1, base, index, at);

  const bool fills = shape.srcAccess == Access::kPattern;
  int begin[kItems];
  int end[kItems];
  Cover covers[kItems];
  M3D_UNROLL
  for (uint32_t k = 0; k < kItems; ++k) {
    const int offset = static_cast<int>(word[k] * 16 - static_cast<uint32_t>(at[k].dst % 16));
    const int left = item + k * kThreads < shape.items ? static_cast<int>(shape.run) - offset : 0;
    begin[k] = offset < 0 ? -offset : 0;
    end[k] = left < 16 ? left : 16;
    at[k].dst += offset;
    at[k].src += offset;
    covers[k].load(at[k].src, begin[k], fills ? 0 : end[k]);
    if (shape.fetchesEdges && left > 0 && (word[k] == 0 || left <= 16)) {
      fetchSector(at[k].dst + begin[k]);
    }
  }
  M3D_UNROLL
  for (uint32_t k = 0; k < kItems; ++k) {
    const Word16 value =
        fills ? patternAt<Word16>(shape.srcObject, 0) : covers[k].bytesAt(at[k].src);
    if (end[k] > 0) storeBytes(at[k].dst, value, begin[k], end[k]);
  }
}

// axes[0] counts the bytes of a row, and `run` those of the whole destination.
M3D_KERNEL void movePacked(const Shape& shape, Addresses base, uint32_t block, uint32_t thread) {
  uint32_t item = block * kItemsPerThread * kThreads + thread;
  M3D_UNROLL_BY(1)
  for (uint32_t k = 0; k < kItemsPerThread; ++k, item += kThreads) {
    const int offset =
        static_cast<int>(item * 16 - static_cast<uint32_t>(base.dst % kPackedLineBytes));
    const int left = static_cast<int>(shape.run) - offset;
    const int begin = offset < 0 ? -offset : 0;
    const int end = left < 16 ? left : 16;
    Word16 value{};
    for (int done = begin; done < end;) {
      uint32_t row[1] = {static_cast<uint32_t>(offset + done)};
      const int rowStart = done - static_cast<int>(split(row[0], shape.axes[0]));
      const int rowEnd = rowStart + static_cast<int>(shape.axes[0].size);
      Addresses at[1];
      locate(shape, 1, base, row, at);
      Cover cover;
      const uint64_t from = at[0].src - rowStart;
      cover.load(from, done, rowEnd < end ? rowEnd : end);
      value = splice(value, cover.bytesAt(from), done);
      done = rowEnd;
    }
    if (begin < end) storeBytes(base.dst + offset, value, begin, end);
  }
}

// One thread's part in reading a tile into `tile` (kLoad), or in writing it out.
template <class Word, class Element, bool kLoad>
M3D_KERNEL void moveTile(const Shape& shape, Addresses base, uint32_t block, uint32_t thread,
                         Word* tile) {
  const Axis rows = shape.dstFastest;
  const Axis columns = shape.srcFastest;
  uint32_t index[1] = {block};
  step(base, shape.channels, split(index[0], shape.channels));
  const uint32_t firstRow = split(index[0], shape.axes[0]) << rows.shift;
  const uint32_t firstColumn = split(index[0], shape.axes[1]) << columns.shift;
  step(base, rows, firstRow);
  step(base, columns, firstColumn);
  Addresses at[1];
  locate(shape, 2, base, index, at);

  const uint32_t pitch = (1U << columns.shift) + (kTilePadBytes + sizeof(Word) - 1) / sizeof(Word);

  // Neighbouring threads lie along the axis that is fast in memory. Each then takes equal steps:
  // across that axis, or along it in a tile too narrow for so many steps.
  const Axis& along = kLoad ? columns : rows;
  const Axis& across = kLoad ? rows : columns;
  const bool stepsAcross = across.shift >= kTileStepsShift;
  const uint32_t laneShift = stepsAcross ? along.shift : along.shift - kTileStepsShift;
  const uint32_t x = thread & ((1U << laneShift) - 1);
  const uint32_t y = thread >> laneShift;
  const uint32_t xStep = stepsAcross ? 0 : 1U << laneShift;
  const uint32_t yStep = stepsAcross ? kThreads >> laneShift : 0;
  const int xLeft = static_cast<int>(along.size - (kLoad ? firstColumn : firstRow) - x);
  const int yLeft = static_cast<int>(across.size - (kLoad ? firstRow : firstColumn) - y);
  if (xLeft <= 0 || yLeft <= 0) return;
  const uint32_t last =
      stepsAcross ? (yLeft - 1) >> (across.shift - kTileStepsShift) : (xLeft - 1) >> laneShift;

  const auto offset = [&](uint32_t xs, uint32_t ys) {
    return kLoad ? xs * along.srcStride + ys * across.srcStride
                 : xs * along.dstStride + ys * across.dstStride;
  };
  const auto slot = [&](uint32_t xs, uint32_t ys) {
    return kLoad ? ys * pitch + xs : xs * pitch + ys;
  };
  uint64_t address = (kLoad ? at[0].src : at[0].dst) + offset(x, y);
  const int64_t addressStep = offset(xStep, yStep);
  const uint32_t firstSlot = slot(x, y);
  const uint32_t slotStep = slot(xStep, yStep);

  constexpr uint32_t kSteps = 1U << kTileStepsShift;
  if constexpr (kLoad) {
    // Steps past the edge repeat the last one: a branch would make each load wait for the one
    // before.
    Word words[kSteps];
    M3D_UNROLL
    for (uint32_t k = 0; k < kSteps; address += ++k <= last ? addressStep : 0) {
      words[k] = gather<Word, Element>(address, shape.elementStride);
    }
    M3D_UNROLL
    for (uint32_t k = 0; k < kSteps; ++k) tile[firstSlot + k * slotStep] = words[k];
  } else {
    M3D_UNROLL
    for (uint32_t k = 0; k < kSteps; ++k, address += addressStep) {
      if (k <= last) wordAt<Word>(address) = tile[firstSlot + k * slotStep];
    }
  }
}

template <class Body>
M3D_KERNEL void withWord(uint32_t bytes, Body body) {
  if (bytes == 16) return body(Word16{});
  if (bytes == 4) return body(uint32_t{});
  if (bytes == 8) return body(uint64_t{});
  if (bytes == 2) return body(uint16_t{});
  body(uint8_t{});
}

M3D_KERNEL void runSimpleThread(const Shape& shape, Addresses at, uint32_t block, uint32_t thread) {
  if (shape.mode == Mode::kRealign) return moveRealigned<true>(shape, at, block, thread);
  withWord(shape.wordBytes,
           [&](auto word) { moveWords<true, decltype(word)>(shape, at, block, thread); });
}

// `threads.each(f)` calls f(thread) for every thread of the block; `threads.barrier()` joins them.
template <class Threads>
M3D_KERNEL void runBlock(const Shape& shape, Addresses at, uint32_t block, void* shared,
                         Threads threads) {
  if (shape.mode == Mode::kRealign) {
    return threads.each([&](uint32_t thread) { moveRealigned<false>(shape, at, block, thread); });
  }
  if (shape.mode == Mode::kPack) {
    return threads.each([&](uint32_t thread) { movePacked(shape, at, block, thread); });
  }
  const auto transpose = [&](auto word, auto element) {
    using Word = decltype(word);
    using Element = decltype(element);
    auto* tile = static_cast<Word*>(shared);
    threads.each(
        [&](uint32_t thread) { moveTile<Word, Element, true>(shape, at, block, thread, tile); });
    threads.barrier();
    threads.each(
        [&](uint32_t thread) { moveTile<Word, Element, false>(shape, at, block, thread, tile); });
    threads.barrier();
  };
  if (shape.mode == Mode::kGatheredTiles) {
    if (shape.run == 1) return transpose(GatheredWord{}, uint8_t{});
    return transpose(GatheredWord{}, uint16_t{});
  }
  withWord(shape.wordBytes, [&](auto word) {
    using Word = decltype(word);
    if (shape.mode == Mode::kWords) {
      threads.each([&](uint32_t thread) { moveWords<false, Word>(shape, at, block, thread); });
    } else if constexpr (sizeof(Word) < 16) {
      transpose(word, word);
    }
  });
}

}  // namespace m3d::kernel
