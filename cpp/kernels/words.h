// How the kernel in kernel.h reads and writes memory.
#pragma once

#include "kernels/shape.h"

namespace m3d::kernel {

struct alignas(16) Word16 {
  uint64_t low;
  uint64_t high;
};

// Defined by each device.
template <class Word>
M3D_KERNEL Word loadSurface(Access access, uint64_t surface, Coordinates at);
template <class Word>
M3D_KERNEL void storeSurface(Access access, uint64_t surface, Coordinates at, Word word);
// Reads a whole word of which some bytes may lie outside the copy.
template <class Word>
M3D_KERNEL Word loadCoveringWord(uint64_t address);

template <class Word>
M3D_KERNEL Word& wordAt(uint64_t address) {
#ifdef __CUDACC__
  __builtin_assume(__isGlobal(reinterpret_cast<void*>(address)));
#endif
  return *reinterpret_cast<Word*>(address);
}

template <class Body>
M3D_KERNEL void withWord(uint32_t bytes, Body body) {
  if (bytes == 16) return body(Word16{});
  if (bytes == 4) return body(uint32_t{});
  if (bytes == 8) return body(uint64_t{});
  if (bytes == 2) return body(uint16_t{});
  body(uint8_t{});
}

// Brings the sector around an address into the cache. Unlike a load, an atomic that changes nothing
// is not waited for, and it helps more than a prefetch.
M3D_KERNEL void fetchSector([[maybe_unused]] uint64_t address) {
#ifdef __CUDACC__
  asm volatile("red.global.or.b32 [%0], 0;" ::"l"(address & ~uint64_t{3}));
#endif
}

template <class Word>
M3D_KERNEL Word patternAt(uint64_t pattern, uint64_t address) {
  if constexpr (sizeof(Word) == 16) {
    return {pattern, pattern};
  } else {
    return static_cast<Word>(pattern >> (address % 8 * 8));
  }
}

// Up to 16 bytes at any address, held as the two aligned words that cover them.
class Cover {
 public:
  // Reads no word that holds none of bytes `begin` to `end` - 1.
  M3D_KERNEL void load(uint64_t address, int begin, int end) {
    const int shift = static_cast<int>(address % 16);
    const uint64_t aligned = address & ~uint64_t{15};
    if (end > 0 && shift + begin < 16) first_ = loadCoveringWord<Word16>(aligned);
    if (shift + end > 16) second_ = loadCoveringWord<Word16>(aligned + 16);
  }

  M3D_KERNEL Word16 bytesAt(uint64_t address) const {
    const uint32_t shift = address % 16;
    const uint64_t a = shift & 8 ? first_.high : first_.low;
    const uint64_t b = shift & 8 ? second_.low : first_.high;
    const uint64_t c = shift & 8 ? second_.high : second_.low;
    const uint32_t bits = (shift & 7) * 8;
    return {a >> bits | b << 1 << (63 - bits), b >> bits | c << 1 << (63 - bits)};
  }

 private:
  Word16 first_{};
  Word16 second_{};
};

// The first `count` bytes of one word, and the rest of another.
M3D_KERNEL Word16 splice(Word16 first, Word16 rest, int count) {
  const uint64_t mask = ~uint64_t{0} << (count % 8 * 8);
  const auto mix = [mask](uint64_t a, uint64_t b) { return (a & ~mask) | (b & mask); };
  if (count < 8) return {mix(first.low, rest.low), rest.high};
  return {first.low, mix(first.high, rest.high)};
}

// In these two, each piece is aligned because the wide ones lie towards the word's own edge.
M3D_KERNEL void storeFirstBytes(uint64_t address, Word16 word, uint32_t count) {
  if (count & 8) wordAt<uint64_t>(address) = word.low;
  const uint64_t eight = count & 8 ? word.high : word.low;
  if (count & 4) wordAt<uint32_t>(address + (count & 8)) = eight;
  const uint32_t four = count & 4 ? eight >> 32 : eight;
  if (count & 2) wordAt<uint16_t>(address + (count & 12)) = four;
  if (count & 1) wordAt<uint8_t>(address + (count & 14)) = count & 2 ? four >> 16 : four;
}

M3D_KERNEL void storeLastBytes(uint64_t address, Word16 word, uint32_t count) {
  if (count & 8) wordAt<uint64_t>(address + 8) = word.high;
  const uint64_t eight = count & 8 ? word.low : word.high;
  if (count & 4) wordAt<uint32_t>(address + (~count & 8) + 4) = eight >> 32;
  const uint32_t four = count & 4 ? eight : eight >> 32;
  if (count & 2) wordAt<uint16_t>(address + (~count & 12) + 2) = four >> 16;
  if (count & 1) wordAt<uint8_t>(address + (~count & 14) + 1) = count & 2 ? four >> 8 : four >> 24;
}

// Writes bytes `begin` to `end` - 1 of a word, which include its first or its last byte.
M3D_KERNEL void storeBytes(uint64_t address, Word16 word, int begin, int end) {
  if (end - begin == 16) {
    wordAt<Word16>(address) = word;
  } else if (begin > 0) {
    storeLastBytes(address, word, 16 - begin);
  } else {
    storeFirstBytes(address, word, end);
  }
}

}  // namespace m3d::kernel
