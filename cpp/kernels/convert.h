// The converting kernel: a permute (permute.h) whose elements change type between the two images.
// So any layout is converted in one pass, and memory sees whole words on both sides.
#pragma once

#include "kernels/convert_arguments.h"
#include "kernels/permute.h"

namespace m3d::kernel {

template <bool kReads>
M3D_KERNEL void moveImageExactly(const Image& image, uint64_t lowest, uint32_t wordBytes,
                                 Access access, uint64_t surface, void* shared, uint32_t thread) {
  M3D_UNROLL_BY(1)
  for (uint32_t item = thread; item < image.words.items; item += kThreads) {
    uint32_t index[1];
    Addresses row[1];
    locateInRows(image.words, {lowest, placeOf(image, lowest)}, item, index, row);
    const uint32_t offset = index[0] * wordBytes;
    const uint64_t address = row[0].src + offset;
    withWord(wordBytes, [&](auto word) {
      using Word = decltype(word);
      Word& inImage = sharedWord<Word>(shared, static_cast<uint32_t>(row[0].dst) + offset);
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

// Reads or writes the first `count` elements of a batch, `turn` bytes apart in an image.
template <bool kReads, class Held, uint32_t kCount>
M3D_KERNEL void moveElements(const Convert::End& end, void* shared, uint32_t place, uint32_t turn,
                             uint32_t count, Held (&bits)[kCount]) {
  const auto move = [&](auto word, uint32_t at, uint32_t shift) {
    using Word = decltype(word);
    if constexpr (sizeof(Word) <= sizeof(Held)) {
      M3D_UNROLL
      for (uint32_t k = 0; k < kCount; ++k, at += turn) {
        if (kReads && k < count) bits[k] |= Held{sharedWord<Word>(shared, at)} << shift;
        if (!kReads && k < count)
          sharedWord<Word>(shared, at) = static_cast<Word>(bits[k] >> shift);
      }
    }
  };
  const uint32_t width = widthOf(end.format);
  if (end.isBytewise == 0) return withWord(width, [&](auto word) { move(word, place, 0); });
  M3D_UNROLL_BY(1)
  for (uint32_t byte = 0; byte < width; ++byte) {
    move(uint8_t{}, place + (end.isSwapped != 0 ? width - 1 - byte : byte), 8 * byte);
  }
}

// Converts a few elements at a time, so that choosing their types costs little.
template <class Work>
M3D_KERNEL void convertLane(const Convert& convert, const Axis& lanes, Addresses at, uint32_t turns,
                            void* shared) {
  using Held = Unsigned<sizeof(Work)>;
  constexpr uint32_t kAtOnce = 32 / sizeof(Work);
  const auto number = [](Number bits) { return bitCast<Work>(static_cast<Held>(bits)); };
  Addresses turn{};
  step(turn, lanes, lanes.size);
  const auto channelTurn = static_cast<uint32_t>(turn.dst >> kChannelShift);

  M3D_UNROLL_BY(1)
  for (uint32_t done = 0; done < turns; done += kAtOnce, step(at, lanes, kAtOnce * lanes.size)) {
    const uint32_t count = turns - done;
    Held bits[kAtOnce] = {};
    Work values[kAtOnce];
    moveElements<true>(convert.ends.src, shared, at.src, turn.src, count, bits);
    withFormat<kLastSource<Work>>(convert.ends.src.format, [&](auto format) {
      M3D_UNROLL
      for (uint32_t k = 0; k < kAtOnce; ++k) {
        values[k] = decode<decltype(format)::value, Work>(bits[k]);
      }
    });
    if (convert.channelCount > 0) {
      const auto first = static_cast<uint32_t>(at.dst >> kChannelShift);
      Convert::Channel channel = convert.channels[first];
      M3D_UNROLL
      for (uint32_t k = 0; k < kAtOnce; ++k) {
        if (channelTurn != 0 && k < count) channel = convert.channels[first + k * channelTurn];
        values[k] = transform(values[k], number(channel.scale), number(channel.offset),
                              number(convert.low), number(convert.high));
      }
    }
    withFormat<kLastTarget<Work>>(convert.ends.dst.format, [&](auto format) {
      M3D_UNROLL
      for (uint32_t k = 0; k < kAtOnce; ++k) bits[k] = encode<decltype(format)::value>(values[k]);
    });
    moveElements<false>(convert.ends.dst, shared, at.dst, turn.dst, count, bits);
  }
}

M3D_KERNEL uint64_t firstChannelOf(const Walk& walk, const Permute& permute, uint32_t channelCut,
                                   uint32_t block) {
  if (channelCut >= walk.rank) return 0;
  M3D_UNROLL_BY(1)
  for (uint32_t a = 0; a < channelCut; ++a) split(block, walk.axes[a]);
  return startOfTile(permute.cuts[channelCut], split(block, walk.axes[channelCut]));
}

template <class Threads>
M3D_KERNEL void convertTile(const Shape& shape, const Permute& permute, const Convert& convert,
                            Addresses base, uint32_t block, void* shared, Threads threads) {
  const Ends<Image>& images = permute.images;
  const Ends<Convert::End>& ends = convert.ends;
  const Addresses lowest = locateTile(shape.walk, permute, base, block);
  threads.each([&](uint32_t thread) {
    if (ends.src.wordBytes == 0) return readImage(images.src, lowest.src, shared, thread);
    moveImageExactly<true>(images.src, lowest.src, ends.src.wordBytes, shape.srcAccess,
                           shape.srcObject, shared, thread);
  });
  threads.barrier();
  Addresses first = firstElements(permute, lowest);
  first.dst += firstChannelOf(shape.walk, permute, convert.channelCut, block) << kChannelShift;
  threads.each([&](uint32_t thread) {
    forEachLane(permute, first, thread, [&](Addresses at, uint32_t turns) {
      convert.isWide != 0 ? convertLane<double>(convert, permute.lanes.axes[0], at, turns, shared)
                          : convertLane<float>(convert, permute.lanes.axes[0], at, turns, shared);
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
