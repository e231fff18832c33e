// Moves a tile in three steps: its source rows into shared memory, its elements from that image to
// one of the destination, and those rows out. Except at the ends of rows, memory thus sees only
// aligned 16-byte words, however narrow the elements and whatever their order.
#pragma once

#include "kernels/walk.h"
#include "kernels/words.h"

namespace m3d::kernel {

M3D_KERNEL uint32_t startOfTile(Permute::Cut cut, uint32_t index) {
  const uint32_t start = index * cut.size;
  return start < cut.lastStart ? start : cut.lastStart;
}

// The lowest address of a tile on each side.
M3D_KERNEL Addresses locateTile(const Walk& walk, const Permute& permute, Addresses at,
                                uint32_t index) {
  M3D_UNROLL_BY(1)
  for (uint32_t a = 0; a < walk.rank; ++a) {
    const Permute::Cut cut = permute.cuts[a];
    step(at, walk.axes[a], startOfTile(cut, split(index, walk.axes[a])));
  }
  return {at.src + permute.images.src.lowest, at.dst + permute.images.dst.lowest};
}

M3D_KERNEL uint32_t placeOf(const Image& image, uint64_t lowest) {
  return image.start + static_cast<uint32_t>(lowest % 16);
}

// Where a tile's first element is in each image.
M3D_KERNEL Addresses firstElements(const Permute& permute, Addresses lowest) {
  return {placeOf(permute.images.src, lowest.src) + permute.firstElement,
          placeOf(permute.images.dst, lowest.dst)};
}

// Some of the words that cover the rows of an image.
struct ImageWords {
  // Enough for most tiles, so that all their loads are in flight at once.
  static constexpr uint32_t kCount = 5;

  M3D_KERNEL ImageWords(const Image& image, uint64_t lowest, uint32_t item) {
    uint32_t word[kCount];
    Addresses at[kCount];
    locateInRows(image.words, {lowest, placeOf(image, lowest)}, item, word, at);
    M3D_UNROLL
    for (uint32_t k = 0; k < kCount; ++k) {
      offset[k] = static_cast<int>(word[k] * 16 - static_cast<uint32_t>(at[k].src % 16));
      left[k] = item + k * kThreads < image.words.items
                    ? static_cast<int>(image.rowBytes) - offset[k]
                    : 0;
      address[k] = at[k].src + offset[k];
      place[k] = static_cast<uint32_t>(at[k].dst) + offset[k];
    }
  }

  uint64_t address[kCount];
  uint32_t place[kCount];
  int offset[kCount];  // From the start of its row.
  int left[kCount];    // To the end of its row.
};

template <class Word>
M3D_KERNEL Word& sharedWord(void* shared, uint32_t place) {
  return *reinterpret_cast<Word*>(static_cast<char*>(shared) + place);
}

M3D_KERNEL void readImage(const Image& image, uint64_t lowest, void* shared, uint32_t thread) {
  M3D_UNROLL_BY(1)
  for (uint32_t item = thread; item < image.words.items; item += ImageWords::kCount * kThreads) {
    const ImageWords words(image, lowest, item);
    Word16 values[ImageWords::kCount] = {};
    M3D_UNROLL
    for (uint32_t k = 0; k < ImageWords::kCount; ++k) {
      if (words.left[k] > 0) values[k] = loadCoveringWord<Word16>(words.address[k]);
    }
    M3D_UNROLL
    for (uint32_t k = 0; k < ImageWords::kCount; ++k) {
      if (words.left[k] > 0) sharedWord<Word16>(shared, words.place[k]) = values[k];
    }
  }
}

M3D_KERNEL void writeImage(const Image& image, uint64_t lowest, void* shared, uint32_t thread) {
  M3D_UNROLL_BY(1)
  for (uint32_t item = thread; item < image.words.items; item += ImageWords::kCount * kThreads) {
    const ImageWords words(image, lowest, item);
    M3D_UNROLL
    for (uint32_t k = 0; k < ImageWords::kCount; ++k) {
      if (words.left[k] <= 0) continue;
      storeBytes(words.address[k], sharedWord<Word16>(shared, words.place[k]),
                 words.offset[k] < 0 ? -words.offset[k] : 0,
                 words.left[k] < 16 ? words.left[k] : 16);
    }
  }
}

// Calls body(at, turns) for each lane of a thread, with its first places and its number of words.
template <class Body>
M3D_KERNEL void forEachLane(const Permute& permute, Addresses first, uint32_t thread, Body body) {
  const Axis lanes = permute.lanes.axes[0];
  M3D_UNROLL_BY(1)
  for (uint32_t item = thread; item < permute.lanes.items; item += kThreads) {
    uint32_t index[1] = {item};
    const uint32_t lane = split(index[0], lanes);
    Addresses at[1];
    locate(permute.lanes, 1, first, index, at);
    step(at[0], lanes, lane);
    uint32_t turns = permute.length - lane + lanes.size - 1;
    split(turns, lanes);  // Divides.
    body(at[0], turns);
  }
}

template <class Word>
M3D_KERNEL void reorder(const Permute& permute, Addresses first, void* shared, uint32_t thread) {
  constexpr uint32_t kAtOnce = sizeof(Word) < 8 ? 8 : 32 / sizeof(Word);
  const Axis lanes = permute.lanes.axes[0];
  const Ends<uint32_t> turn{static_cast<uint32_t>(lanes.srcStride) * lanes.size,
                            static_cast<uint32_t>(lanes.dstStride) * lanes.size};
  forEachLane(permute, first, thread, [&](Addresses at, uint32_t turns) {
    auto from = static_cast<uint32_t>(at.src);
    auto to = static_cast<uint32_t>(at.dst);

    M3D_UNROLL_BY(1)
    for (; turns >= kAtOnce; turns -= kAtOnce) {
      Word words[kAtOnce];
      M3D_UNROLL
      for (uint32_t k = 0; k < kAtOnce; ++k, from += turn.src) {
        words[k] = sharedWord<Word>(shared, from);
      }
      M3D_UNROLL
      for (uint32_t k = 0; k < kAtOnce; ++k, to += turn.dst)
        sharedWord<Word>(shared, to) = words[k];
    }
    M3D_UNROLL_BY(1)
    for (; turns > 0; --turns, from += turn.src, to += turn.dst) {
      sharedWord<Word>(shared, to) = sharedWord<Word>(shared, from);
    }
  });
}

// No barrier follows: the next tile fills the source's image while this one leaves the other.
template <class Threads>
M3D_KERNEL void permuteTile(const Shape& shape, const Permute& permute, Addresses base,
                            uint32_t block, void* shared, Threads threads) {
  const Ends<Image>& images = permute.images;
  const Addresses lowest = locateTile(shape.walk, permute, base, block);
  threads.each([&](uint32_t thread) { readImage(images.src, lowest.src, shared, thread); });
  threads.barrier();
  const Addresses first = firstElements(permute, lowest);
  withWord(shape.wordBytes, [&](auto word) {
    threads.each([&](uint32_t thread) { reorder<decltype(word)>(permute, first, shared, thread); });
  });
  threads.barrier();
  threads.each([&](uint32_t thread) { writeImage(images.dst, lowest.dst, shared, thread); });
}

}  // namespace m3d::kernel
