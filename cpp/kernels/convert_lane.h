// One thread's part in a conversion: a lane of elements, at a constant stride on each side.
#pragma once

#include "kernels/convert_arguments.h"
#include "kernels/walk.h"
#include "kernels/words.h"

namespace m3d::kernel {

// Elements at a constant stride, in shared or global memory.
struct Strided {
  char* first;
  int32_t stride;
};

// Reads or writes the elements at some indices.
template <bool kReads, class Held, uint32_t kCount>
M3D_KERNEL void moveElements(const Convert::End& end, Strided elements,
                             const int32_t (&indices)[kCount], Held (&bits)[kCount]) {
  const auto each = [&](auto word, uint32_t byte, auto move) {
    M3D_UNROLL
    for (uint32_t k = 0; k < kCount; ++k) {
      char* element = elements.first + byte + int64_t{indices[k]} * elements.stride;
      move(*reinterpret_cast<decltype(word)*>(element), bits[k]);
    }
  };
  const uint32_t width = widthOf(end.format);
  if (end.isBytewise == 0) {
    return withWord(width, [&](auto word) {
      using Word = decltype(word);
      if constexpr (sizeof(Word) <= sizeof(Held)) {
        each(word, 0, [](Word& stored, Held& held) {
          if constexpr (kReads) held = stored;
          if constexpr (!kReads) stored = static_cast<Word>(held);
        });
      }
    });
  }
  M3D_UNROLL_BY(1)
  for (uint32_t byte = 0; byte < width; ++byte) {
    // The highest byte is read first, and written last.
    const bool isBackwards = kReads == (end.isSwapped == 0);
    each(uint8_t{}, isBackwards ? width - 1 - byte : byte, [](uint8_t& stored, Held& held) {
      if constexpr (!kReads) stored = static_cast<uint8_t>(held);
      held = kReads ? held << 8 | stored : held >> 8;
    });
  }
}

// Converts a few elements at a time, so that choosing their types costs little. A lane stays in one
// channel.
template <class Work, uint32_t kAtOnce>
M3D_KERNEL void convertLaneAs(const Convert& convert, Ends<Strided> lane, uint32_t count,
                              uint32_t channel) {
  using Held = Unsigned<sizeof(Work)>;
  const auto number = [](Number bits) { return bitCast<Work>(static_cast<Held>(bits)); };

  M3D_UNROLL_BY(1)
  for (uint32_t done = 0; done < count; done += kAtOnce) {
    int32_t indices[kAtOnce];  // Those past the last one repeat it, which is quicker than a test.
    M3D_UNROLL
    for (uint32_t k = 0; k < kAtOnce; ++k)
      indices[k] = static_cast<int32_t>(lesser(done + k, count - 1));
    Held bits[kAtOnce] = {};
    Work values[kAtOnce];
    moveElements<true>(convert.ends.src, lane.src, indices, bits);
    withFormat<kLastSource<Work>>(convert.ends.src.format, [&](auto format) {
      M3D_UNROLL
      for (uint32_t k = 0; k < kAtOnce; ++k) {
        values[k] = decode<decltype(format)::value, Work>(bits[k]);
      }
    });
    if (convert.channelCount > 0) {
      const Convert::Channel factors = convert.channels[channel];
      M3D_UNROLL
      for (Work& value : values)
        value = scaled(value, number(factors.scale), number(factors.offset));
    }
    if (convert.clamps != 0) {
      M3D_UNROLL
      for (Work& value : values) value = limit(value, number(convert.low), number(convert.high));
    }
    withFormat<kLastTarget<Work>>(convert.ends.dst.format, [&](auto format) {
      M3D_UNROLL
      for (uint32_t k = 0; k < kAtOnce; ++k) bits[k] = encode<decltype(format)::value>(values[k]);
    });
    moveElements<false>(convert.ends.dst, lane.dst, indices, bits);
  }
}

template <uint32_t kFloatsAtOnce>
M3D_KERNEL void convertLane(const Convert& convert, Ends<Strided> lane, uint32_t count,
                            uint32_t channel) {
  convert.isWide != 0 ? convertLaneAs<double, 8>(convert, lane, count, channel)
                      : convertLaneAs<float, kFloatsAtOnce>(convert, lane, count, channel);
}

}  // namespace m3d::kernel
