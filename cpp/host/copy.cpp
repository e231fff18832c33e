#include "host/copy.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/tuning.h"
#include "geometry/swap.h"
#include "geometry/tiling.h"
#include "host/shuffle.h"
#include "host/transpose.h"
#include "host/vector.h"

namespace m3d::host {
namespace {

constexpr uint64_t kPrefetchBytes = 2048;
constexpr uint64_t kStreamedRowBytes = 4 * kLineBytes;

bool hasGaps(const Layout& layout, Side side) {
  return layout.rank > 0 && magnitude(layout.axes[0].stride[side]) >= layout.run + kLineBytes;
}

bool fetchesSourceRows(const Layout& layout) {
  return hasGaps(layout, kSrc) && layout.run <= kPrefetchBytes;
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
  const auto walk = [&](auto visit) {
    forEach(layout, 1, [=](uint64_t src, uint64_t dst) {
#pragma GCC unroll 4
      for (uint64_t row = 0; row < rows; ++row, src += srcStride, dst += dstStride) visit(src, dst);
    });
  };
  if (!fetchesSrc && !fetchesDst) return walk(body);
  walk([=](uint64_t src, uint64_t dst) {
    if (fetchesSrc) prefetchRow(src + ahead * srcStride, run);
    if (fetchesDst) prefetchRow(dst + ahead * dstStride, run);
    body(src, dst);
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

// One core is limited by the lines it has in flight, and the hardware prefetches each page by
// itself. So the whole blocks of a row are walked two lines at a time from each of four pages.
class LineOrder {
 public:
  LineOrder(uint64_t src, uint64_t bytes, uint64_t ahead)
      : src_(src), ahead_(ahead), blockBytes_(bytes / kBlockBytes * kBlockBytes) {}

  // Where in the row the line is that comes after `done` bytes.
  uint64_t operator[](uint64_t done) const {
    if (done >= blockBytes_) return done;
    const uint64_t turn = done % kBlockBytes / kTurnBytes;
    return done / kBlockBytes * kBlockBytes + turn % kPages * kPageBytes +
           turn / kPages * kTurnBytes + done % kTurnBytes;
  }

  void prefetchAfter(uint64_t done) const {
    if (done >= blockBytes_) return prefetch(src_ + done + ahead_);
    prefetch(src_ + (*this)[done + kPageBytes]);
  }

 private:
  static constexpr uint64_t kPageBytes = 4096;
  static constexpr uint64_t kPages = 4;
  static constexpr uint64_t kBlockBytes = kPages * kPageBytes;
  static constexpr uint64_t kTurnBytes = 2 * kLineBytes;

  uint64_t src_;
  uint64_t ahead_;
  uint64_t blockBytes_;
};

template <class Line>
void streamLines(uint64_t src, uint64_t dst, uint64_t bytes, uint64_t ahead) {
  constexpr uint64_t kLagBytes = 1024;
  const LineOrder order(src, Line::kInterleaves ? bytes : 0, ahead);
  for (uint64_t done = 0; done < bytes; done += kLineBytes) {
    order.prefetchAfter(done);
    Line::prepare(dst + order[done + kLagBytes]);
    Line::copy(src + order[done], dst + order[done]);
    Line::finish(dst + order[done - kLagBytes]);
  }
}

void streamRows(const Layout& layout, Store store) {
  const uint64_t run = layout.run;
  const uint64_t ahead = fetchesSourceRows(layout) ? 0 : kPrefetchBytes;
  withLineStore(store == Store::kDemoted, [&](auto line) {
    // Whole lines only: a partial non-temporal store costs a trip to memory of its own.
    forEachRow(layout, [=](uint64_t src, uint64_t dst) {
      const uint64_t head = -dst % kLineBytes;
      const uint64_t tail = (dst + run) % kLineBytes;
      if (head > 0) std::memcpy(at(dst), at(src), head);
      streamLines<decltype(line)>(src + head, dst + head, run - head - tail, ahead);
      if (tail > 0) std::memcpy(at(dst + run - tail), at(src + run - tail), tail);
    });
  });
}

// A loop over a few channels would spend its time starting and stopping.
Layout withLongRowsFirst(Layout layout) {
  constexpr uint64_t kFewRows = 8;
  for (int a = 1; a < layout.rank && layout.axes[0].size < kFewRows; ++a) {
    const auto& [size, stride] = layout.axes[a];
    const bool isNear = std::max(magnitude(stride[kSrc]), magnitude(stride[kDst])) < kLineBytes;
    if (isNear && size >= 2 * kFewRows) std::swap(layout.axes[0], layout.axes[a]);
  }
  return layout;
}

void copyElements(const Layout& layout) {
  if (isTranspose(layout)) return transpose(layout);
  const std::optional<Shuffle> shuffle = Shuffle::of(layout);
  const Layout rest = withLongRowsFirst(shuffle ? shuffle->run(layout) : layout);
  if (rest.rows() == 0) return;
  if (rest.run < 2) return copyShortRows<1>(rest);
  if (rest.run < 4) return copyShortRows<2>(rest);
  if (rest.run < 8) return copyShortRows<4>(rest);
  copyShortRows<8>(rest);
}

// Whether a line of the destination takes each element from another, distant row of the source.
bool needsBuffers(const Layout& layout, Store store) {
  constexpr uint64_t kDistantBytes = 512;
  constexpr uint64_t kPrefetchedRows = 16;  // The hardware follows so many by itself.
  if (store != Store::kBuffered || layout.run >= kVectorBytes) return false;
  if (!sharesSourceLines(layout)) return false;
  return std::any_of(
      layout.axes.begin(), layout.axes.begin() + layout.fastestAxis(kSrc), [](const Axis& axis) {
        return axis.size > kPrefetchedRows && magnitude(axis.stride[kSrc]) >= kDistantBytes;
      });
}

// Transposes between two buffers in the cache, so that memory is read and written in whole rows.
// Inlined, it would put them on the stack of every copy.
[[gnu::noinline]] void transposeInBuffers(const Layout& layout) {
  constexpr uint64_t kBufferBytes = 32768;
  alignas(kLineBytes) std::array<char, 2 * kBufferBytes> buffers;
  const auto before = reinterpret_cast<uint64_t>(buffers.data());
  const uint64_t after = before + kBufferBytes;
  const Tiling tiling(layout, kBufferBytes);
  for (uint64_t index = 0; index < tiling.count(); ++index) {
    Layout tile = tiling.tile(index);
    tile.normalize(kSrc);
    copy(tile.withDense(kSrc, before), Store::kCached);
    const Layout rest = tile.withDense(kDst, before);
    copy(rest.withDense(kSrc, after), Store::kCached);
    copy(rest.withDense(kDst, after), Store::kStreamed);
  }
}

template <class Scalar>
void swapScalars(uint64_t address, uint64_t count) {
  vectorized([=] {
    for (uint64_t i = 0; i < count; ++i) {
      Scalar value;
      std::memcpy(&value, at(address + i * sizeof value), sizeof value);
      if constexpr (sizeof value == 2) value = __builtin_bswap16(value);
      if constexpr (sizeof value == 4) value = __builtin_bswap32(value);
      if constexpr (sizeof value == 8) value = __builtin_bswap64(value);
      std::memcpy(at(address + i * sizeof value), &value, sizeof value);
    }
  });
}

// Two passes over a piece that stays in the cache beat one that gathers single bytes.
void transposeThenSwap(const Layout& plain) {
  copy(plain, Store::kCached);
  const Layout written = plain.alone(kDst);
  forEach(written, 0, [count = written.run / plain.run, width = plain.run](uint64_t, uint64_t dst) {
    swapBytes(dst, count, width);
  });
}

}  // namespace

void swapBytes(uint64_t address, uint64_t count, uint64_t width) {
  if (width == 2) swapScalars<uint16_t>(address, count);
  if (width == 4) swapScalars<uint32_t>(address, count);
  if (width == 8) swapScalars<uint64_t>(address, count);
}

// A thin row takes a cache line all the same, unless it shares a vector with its neighbours.
uint64_t weightOf(const Layout& layout, Store store) {
  if (layout.converts()) {
    const auto costOf = [&](Side side) {
      return layout.rowBytes(side) * weightOf(layout.withDenseBytes(side, 0), Store::kCached);
    };
    return std::bit_floor((costOf(kSrc) + costOf(kDst)) / layout.run);
  }
  if (layout.run >= 256 || layout.rank == 0) return 1;
  if (transposeUnderSwap(layout)) return 2;
  if (isTranspose(layout) || needsBuffers(layout, store) || Shuffle::of(layout)) return 2;
  return std::clamp<uint64_t>(256 / layout.run, 2, 32);
}

void copy(const Layout& layout, Store store) {
  const uint64_t run = layout.run;
  if (const auto plain = transposeUnderSwap(layout)) return transposeThenSwap(*plain);
  if (needsBuffers(layout, store)) return transposeInBuffers(layout);
  if (run < kVectorBytes) return copyElements(layout);
  if (run < 32) return copyShortRows<16>(layout);
  if (run < 64) return copyShortRows<32>(layout);
  if (run <= 128) return copyShortRows<64>(layout);
  if (store != Store::kCached && run >= kStreamedRowBytes) return streamRows(layout, store);
  copyRows(layout);
}

// Rows lie whole elements apart, so all of them can be copied from one short run of the pattern.
void fill(const Layout& layout, uint64_t pattern, Store store) {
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
    copy(part, store);
  }
}

}  // namespace m3d::host
