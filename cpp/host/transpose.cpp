#include "host/transpose.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/tuning.h"
#include "host/walk.h"

namespace m3d::host {
namespace {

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
void transposeSquares(Layout layout) {
  constexpr uint64_t kSide = kVectorBytes / sizeof(Element);
  std::swap(layout.axes[1], layout.axes[layout.fastestAxis(kSrc)]);
  if (layout.axes[1].stride[kSrc] < 0) layout.reverse(1);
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
  const uint64_t element = layout.run;
  const int columns = layout.fastestAxis(kSrc);
  return tuning::vectorTranspose() != 0 && columns > 0 && element <= 8 &&
         std::has_single_bit(element) && uint64_t(layout.axes[0].stride[kDst]) == element &&
         magnitude(layout.axes[columns].stride[kSrc]) == element &&
         std::min(layout.axes[0].size, layout.axes[columns].size) * element >= kVectorBytes;
}

void transpose(const Layout& layout) {
  if (layout.run == 1) return transposeSquares<uint8_t>(layout);
  if (layout.run == 2) return transposeSquares<uint16_t>(layout);
  if (layout.run == 4) return transposeSquares<uint32_t>(layout);
  transposeSquares<uint64_t>(layout);
}

}  // namespace m3d::host
