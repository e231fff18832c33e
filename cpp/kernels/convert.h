// The converting kernel. Its threads run the lanes of convert_lane.h, in one of two ways:
//   directly  in device memory, where neighbouring threads find their elements side by side
//   tiles     between the two images of a permute (permute.h), so that memory sees whole words; for
//             transposes, arrays and the link
#pragma once

#include "kernels/convert_lane.h"
#include "kernels/permute.h"

namespace m3d::kernel {

template <bool kReads>
M3D_KERNEL void moveImageExactly(const Image& image, uint64_t lowest, uint32_t wordBytes,
                                 Access access, uint64_t surface, void* shared, uint32_t thread) {
  M3D_UNROLL_BY(1)
  for (uint32_t item = thread; item < image.words.items; item += kThreads) {
    uint32_t row = item;
    const uint32_t offset = split(row, image.words.axes[0]) * wordBytes;
    const Addresses at = advanced(image.words, 1, row,
                                  Addresses{lowest + offset, startOf(image, lowest).dst + offset});
    const uint64_t address = at.src;
    withWord(wordBytes, [&](auto word) {
      using Word = decltype(word);
      Word& inImage = sharedWord<Word>(shared, static_cast<uint32_t>(at.dst));
      if constexpr (kReads) {
        inImage = loadSurface<Word>(access, surface, Coordinates(address));
      } else if (access == Access::kLinear) {
        wordAt<Word>(address) = inImage;
      } else {
        storeSurface(access, surface, Coordinates(address), inImage);
      }
    });
  }
}

M3D_KERNEL uint32_t firstChannelOf(const Walk& walk, const Permute& permute, uint32_t channelCut,
                                   uint32_t block) {
  if (channelCut >= walk.rank) return 0;
  M3D_UNROLL_BY(1)
  for (uint32_t a = 0; a < channelCut; ++a) split(block, walk.axes[a]);
  return startOfTile(permute.cuts[channelCut], split(block, walk.axes[channelCut]));
}

// Each thread has a lane of its own in global memory, which the walk counts in the place of tiles.
M3D_KERNEL void convertDirectly(const Shape& shape, const Permute& permute, const Convert& convert,
                                Addresses base, uint32_t item) {
  if (item >= shape.walk.items) return;
  const Addresses at = locateTile(shape.walk, permute, base, item);
  const Offsets turn = turnOf(permute);
  const auto inMemory = [](uint64_t address, uint32_t stride) {
    return Strided{&wordAt<char>(address), static_cast<int32_t>(stride)};
  };
  // Global memory needs so many narrow loads in flight.
  convertLane<16>(convert, {inMemory(at.src, turn.src), inMemory(at.dst, turn.dst)}, permute.turns,
                  firstChannelOf(shape.walk, permute, convert.channelCut, item));
}

template <class Threads>
M3D_KERNEL void convertTile(const Shape& shape, const Permute& permute, const Convert& convert,
                            Addresses base, uint32_t block, void* shared, Threads threads) {
  if (shape.mode == Mode::kConvertDirect) {
    return threads.each([&](uint32_t thread) {
      convertDirectly(shape, permute, convert, base, block * kThreads + thread);
    });
  }
  const Ends<Image>& images = permute.images;
  const Ends<Convert::End>& ends = convert.ends;
  const Addresses lowest = locateTile(shape.walk, permute, base, block);
  threads.each([&](uint32_t thread) {
    if (ends.src.wordBytes == 0) return readImage(images.src, lowest.src, shared, thread);
    moveImageExactly<true>(images.src, lowest.src, ends.src.wordBytes, shape.srcAccess,
                           shape.srcObject, shared, thread);
  });
  threads.barrier();
  Offsets first = firstElements(permute, lowest);
  first.dst += firstChannelOf(shape.walk, permute, convert.channelCut, block) << kChannelShift;
  threads.each([&](uint32_t thread) {
    const Offsets turn = turnOf(permute);
    const auto inImage = [&](uint32_t place, uint32_t stride) {
      return Strided{&sharedWord<char>(shared, place), static_cast<int32_t>(stride)};
    };
    forEachLane(permute, first, thread, [&](Offsets at, uint32_t turns) {
      convertLane<8>(convert,
                     {inImage(at.src, turn.src), inImage(at.dst % (1U << kChannelShift), turn.dst)},
                     turns, at.dst >> kChannelShift);
    });
  });
  threads.barrier();
  threads.each([&](uint32_t thread) {
    if (ends.dst.wordBytes == 0) return writeImage(images.dst, lowest.dst, shared, thread);
    moveImageExactly<false>(images.dst, lowest.dst, ends.dst.wordBytes, shape.dstAccess,
                            shape.dstObject, shared, thread);
  });
}

template <class Threads>
M3D_KERNEL void convertTask(const Task& task, const Shape& shape, const Permute& permute,
                            const Convert& convert, void* shared, Threads threads) {
  M3D_UNROLL_BY(1)
  for (uint32_t block = task.first; block < task.last; ++block) {
    convertTile(shape, permute, convert, task.at, block, shared, threads);
  }
}

}  // namespace m3d::kernel
