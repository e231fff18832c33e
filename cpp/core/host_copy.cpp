#include "core/host_copy.h"

#include <algorithm>
#include <bit>
#include <cstring>

#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>
#endif

namespace m3d {
namespace {

constexpr uint64_t kLineBytes = 64;
constexpr uint64_t kVectorBytes = 16;
constexpr uint64_t kPrefetchBytes = 2048;
constexpr uint64_t kStreamedRowBytes = 4 * kLineBytes;

char* at(uint64_t address) { return reinterpret_cast<char*>(address); }

void prefetch(uint64_t address) { __builtin_prefetch(at(address), 0, 2); }

bool hasGaps(const Layout& layout, Side side) {
  return layout.rank > 0 && magnitude(layout.axes[0].stride[side]) >= layout.run + kLineBytes;
}

bool fetchesSourceRows(const Layout& layout) {
  return hasGaps(layout, kSrc) && layout.run <= kPrefetchBytes;
}

// Calls body(src, dst) for each position along the axes from `first` up.
template <class Body>
void forEach(const Layout& layout, int first, Body body) {
  std::array<uint64_t, kMaxRank> index{};
  auto address = layout.address;
  for (int a = 0;;) {
    body(address[kSrc], address[kDst]);
    for (a = first; a < layout.rank; ++a) {
      const Axis& axis = layout.axes[a];
      const bool wraps = ++index[a] == axis.size;
      for (const Side side : kSides) {
        address[side] += axis.stride[side] * (wraps ? 1 - axis.size : 1);
      }
      if (!wraps) break;
      index[a] = 0;
    }
    if (a >= layout.rank) return;
  }
}

// Calls body(src, dst) for each row. Hardware prefetch gives up on long strides, so this asks for
// the lines a few rows ahead itself.
template <class Body>
void forEachRow(const Layout& layout, Body body) {
  if (layout.rank == 0) return body(layout.address[kSrc], layout.address[kDst]);
  const uint64_t rows = layout.axes[0].size;
  const int64_t srcStride = layout.axes[0].stride[kSrc];
  const int64_t dstStride = layout.axes[0].stride[kDst];
  const uint64_t run = layout.run;
  const bool fetchesSrc = fetchesSourceRows(layout);
  const bool fetchesDst = hasGaps(layout, kDst) && run < kStreamedRowBytes;
  const auto ahead = static_cast<int64_t>(
      std::clamp<uint64_t>(kPrefetchBytes / std::max<uint64_t>(run, 1), 1, 16));
  const auto prefetchRow = [run](uint64_t row) {
    for (uint64_t line = row & -kLineBytes; line < row + run; line += kLineBytes) prefetch(line);
  };
  forEach(layout, 1, [=](uint64_t src, uint64_t dst) {
    for (uint64_t row = 0; row < rows; ++row, src += srcStride, dst += dstStride) {
      if (fetchesSrc) prefetchRow(src + ahead * srcStride);
      if (fetchesDst) prefetchRow(dst + ahead * dstStride);

      body(src, dst);
    }
  });
}

// Rows of kBytes to 2 * kBytes, as two moves that may overlap.
template <uint64_t kBytes>
void copyShortRows(const Layout& layout) {
  const auto move = [](uint64_t src, uint64_t dst) { std::memcpy(at(dst), at(src), kBytes); };
  const uint64_t rest = layout.run - kBytes;
  if (rest == 0) return forEachRow(layout, move);
  forEachRow(layout, [=](uint64_t src, uint64_t dst) {
    move(src, dst);
    move(src + rest, dst + rest);
  });
}

void copyRows(const Layout& layout) {
  const uint64_t run = layout.run;
  forEachRow(layout, [run](uint64_t src, uint64_t dst) { std::memcpy(at(dst), at(src), run); });
}

#ifdef __x86_64__
// One core is limited by the lines it has in flight. Prefetching, and writing a line with a single
// store, nearly double its rate.
[[gnu::target("avx512f")]] void streamLinesAtOnce(uint64_t src, uint64_t dst, uint64_t bytes,
                                                  uint64_t ahead) {
  for (uint64_t done = 0; done < bytes; done += kLineBytes) {
    prefetch(src + done + ahead);
    _mm512_stream_si512(reinterpret_cast<__m512i*>(dst + done), _mm512_loadu_si512(at(src + done)));
  }
}

void streamLinesInParts(uint64_t src, uint64_t dst, uint64_t bytes, uint64_t ahead) {
  for (uint64_t done = 0; done < bytes; done += kLineBytes) {
    prefetch(src + done + ahead);
    const auto* from = reinterpret_cast<const __m128i*>(src + done);
    auto* to = reinterpret_cast<__m128i*>(dst + done);
    for (int part = 0; part < 4; ++part) _mm_stream_si128(to + part, _mm_loadu_si128(from + part));
  }
}

// A device reads slowly out of a core's own cache, so lines are pushed out behind the stores.
[[gnu::target("avx512f,cldemote,prfchw")]] void demoteLines(uint64_t src, uint64_t dst,
                                                            uint64_t bytes, uint64_t ahead) {
  constexpr uint64_t kLagBytes = 1024;
  for (uint64_t done = 0; done < bytes; done += kLineBytes) {
    prefetch(src + done + ahead);
    __builtin_prefetch(at(dst + done + kLagBytes), 1);
    _mm512_store_si512(at(dst + done), _mm512_loadu_si512(at(src + done)));
    _cldemote(at(dst + done - kLagBytes));
  }
}

bool canDemote() {
  static const bool can = [] {
    unsigned unused = 0;
    unsigned features = 0;
    __get_cpuid_count(7, 0, &unused, &unused, &features, &unused);
    return (features & bit_CLDEMOTE) != 0;
  }();
  return can;
}

void streamRows(const Layout& layout, Store store) {
  const auto streamLines = !__builtin_cpu_supports("avx512f")        ? streamLinesInParts
                           : store == Store::kDemoted && canDemote() ? demoteLines
                                                                     : streamLinesAtOnce;
  const uint64_t run = layout.run;
  const uint64_t ahead = fetchesSourceRows(layout) ? 0 : kPrefetchBytes;
  // Whole lines only: a line written partly past the cache costs a trip to memory of its own.
  forEachRow(layout, [=](uint64_t src, uint64_t dst) {
    const uint64_t head = -dst % kLineBytes;
    const uint64_t tail = (dst + run) % kLineBytes;
    if (head > 0) std::memcpy(at(dst), at(src), head);
    streamLines(src + head, dst + head, run - head - tail, ahead);
    if (tail > 0) std::memcpy(at(dst + run - tail), at(src + run - tail), tail);
  });
  _mm_sfence();
}
#else
void streamRows(const Layout& layout, Store) { copyRows(layout); }
#endif

// Transposes a square of 16-byte rows by interleaving its two halves log2(side) times.
template <class Element>
void transposeSquare(uint64_t src, int64_t srcStride, uint64_t dst, int64_t dstStride) {
  constexpr int kSide = kVectorBytes / sizeof(Element);
  using Row [[gnu::vector_size(kVectorBytes)]] = Element;
  const auto interleave = []<int kFrom, int... kLane>(Row a, Row b,
                                                      std::integral_constant<int, kFrom>,
                                                      std::integer_sequence<int, kLane...>) {
#ifdef __clang__
    return __builtin_shufflevector(a, b, (kFrom + kLane / 2 + kLane % 2 * kSide)...);
#else
    return __builtin_shuffle(a, b, Row{(kFrom + kLane / 2 + kLane % 2 * kSide)...});
#endif
  };
  constexpr auto kLanes = std::make_integer_sequence<int, kSide>{};
  Row rows[kSide];
  for (int r = 0; r < kSide; ++r) std::memcpy(&rows[r], at(src + r * srcStride), kVectorBytes);
  for (int round = 1; round < kSide; round *= 2) {
    Row mixed[kSide];
    for (int r = 0; r < kSide / 2; ++r) {
      mixed[2 * r] =
          interleave(rows[r], rows[r + kSide / 2], std::integral_constant<int, 0>{}, kLanes);
      mixed[2 * r + 1] = interleave(rows[r], rows[r + kSide / 2],
                                    std::integral_constant<int, kSide / 2>{}, kLanes);
    }
    for (int r = 0; r < kSide; ++r) rows[r] = mixed[r];
  }
  for (int r = 0; r < kSide; ++r) std::memcpy(at(dst + r * dstStride), &rows[r], kVectorBytes);
}

template <class Element>
void transpose(Layout layout) {
  constexpr uint64_t kSide = kVectorBytes / sizeof(Element);
  std::swap(layout.axes[1], layout.axes[layout.fastestAxis(kSrc)]);
  const uint64_t rows = layout.axes[0].size;
  const uint64_t columns = layout.axes[1].size;
  const int64_t srcStride = layout.axes[0].stride[kSrc];
  const int64_t dstStride = layout.axes[1].stride[kDst];
  forEach(layout, 2, [=](uint64_t src, uint64_t dst) {
    // The last square of a ragged side steps back over its neighbour.
    for (uint64_t c = 0; c < columns; c += kSide) {
      const uint64_t column = std::min(c, columns - kSide);
      for (uint64_t r = 0; r < rows; r += kSide) {
        const uint64_t row = std::min(r, rows - kSide);
        transposeSquare<Element>(src + row * srcStride + column * sizeof(Element), srcStride,
                                 dst + column * dstStride + row * sizeof(Element), dstStride);
      }
    }
  });
}

}  // namespace

bool isTranspose(const Layout& layout) {
  const auto element = static_cast<int64_t>(layout.run);
  const int columns = layout.fastestAxis(kSrc);
  return columns > 0 && element <= 8 && std::has_single_bit(layout.run) &&
         layout.axes[0].stride[kDst] == element && layout.axes[columns].stride[kSrc] == element &&
         std::min(layout.axes[0].size, layout.axes[columns].size) * element >= kVectorBytes;
}

void copyOnHost(const Layout& layout, Store store) {
  const uint64_t run = layout.run;
  if (isTranspose(layout)) {
    if (run == 1) return transpose<uint8_t>(layout);
    if (run == 2) return transpose<uint16_t>(layout);
    return run == 4 ? transpose<uint32_t>(layout) : transpose<uint64_t>(layout);
  }
  if (run < 2) return copyShortRows<1>(layout);
  if (run < 4) return copyShortRows<2>(layout);
  if (run < 8) return copyShortRows<4>(layout);
  if (run < 16) return copyShortRows<8>(layout);
  if (run < 32) return copyShortRows<16>(layout);
  if (run < 64) return copyShortRows<32>(layout);
  if (run <= 128) return copyShortRows<64>(layout);
  if (store != Store::kCached && run >= kStreamedRowBytes) return streamRows(layout, store);
  copyRows(layout);
}

// Rows lie whole elements apart, so all of them can be copied from one short run of the pattern.
void fillOnHost(const Layout& layout, uint64_t pattern, Store store) {
  constexpr uint64_t kSourceBytes = 4096;
  alignas(kLineBytes) std::array<uint64_t, kSourceBytes / 8> source;
  const uint64_t words = ceilDiv(std::min(layout.run, kSourceBytes), 8);
  std::fill_n(source.begin(), words,
              std::rotr(pattern, static_cast<int>(layout.address[kDst] % 8 * 8)));
  Layout part = layout;
  for (int a = 0; a < part.rank; ++a) part.axes[a].stride[kSrc] = 0;
  for (uint64_t done = 0; done < layout.run; done += kSourceBytes) {
    part.address = {reinterpret_cast<uint64_t>(source.data()), layout.address[kDst] + done};
    part.run = std::min(layout.run - done, kSourceBytes);
    copyOnHost(part, store);
  }
}

}  // namespace m3d
