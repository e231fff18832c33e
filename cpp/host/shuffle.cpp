#include "host/shuffle.h"

#include <algorithm>

#include "host/vector.h"

namespace m3d::host {

std::optional<Shuffle> Shuffle::of(const Layout& layout) {
  // Working out the picks takes about as long as moving so many elements.
  constexpr uint64_t kLeastElements = 512;
  if (layout.run >= kVectorBytes || layout.rows() < kLeastElements) return std::nullopt;
  if (!canPickBytes()) return std::nullopt;

  Shuffle shuffle;
  uint64_t cellBytes = layout.run;
  for (int& a = shuffle.axis_;; cellBytes *= layout.axes[a++].size) {
    if (a == layout.rank || uint64_t(layout.axes[a].stride[kDst]) != cellBytes) {
      return std::nullopt;
    }
    if (cellBytes * layout.axes[a].size > kVectorBytes) break;
  }
  const Axis& line = layout.axes[shuffle.axis_];
  if (line.stride[kSrc] == 0) return std::nullopt;
  // With each element in a cache line of its own, only prefetching helps.
  if (!sharesSourceLines(layout)) return std::nullopt;

  const uint64_t cells = kVectorBytes / cellBytes;
  Layout store = layout;
  store.address = {};
  store.rank = shuffle.axis_ + 1;
  store.axes[shuffle.axis_].size = cells;
  const uint64_t spareCells = shuffle.addLoads(store);
  // A short line would not repay the fetching of its picks.
  if (line.size < (2 + shuffle.loadCount_ / 2) * cells + 2 * spareCells) return std::nullopt;

  shuffle.cellsPerStore_ = cells;
  shuffle.stores_ = (line.size - spareCells) / cells;
  for (const Side side : kSides) {
    shuffle.step_[side] = line.stride[side] * static_cast<int64_t>(cells);
  }
  return shuffle;
}

// A load overshoots only in the direction of travel, where later cells prove that there is memory.
uint64_t Shuffle::addLoads(const Layout& store) {
  const int64_t stride = store.axes[axis_].stride[kSrc];
  const int64_t direction = stride < 0 ? -1 : 1;
  struct Byte {
    int64_t along;  // Its place in the source, counted in that direction.
    uint64_t place;
  };
  std::array<Byte, kVectorBytes> bytes{};
  forEach(store, 0, [&](uint64_t src, uint64_t dst) {
    for (uint64_t b = 0; b < store.run; ++b) {
      bytes[dst + b] = {static_cast<int64_t>(src + b) * direction, dst + b};
    }
  });
  const auto end = bytes.begin() + store.bytes();
  std::sort(bytes.begin(), end, [](Byte a, Byte b) { return a.along < b.along; });

  uint64_t spareCells = store.bytes() < kVectorBytes ? 1 : 0;
  for (auto byte = bytes.begin(); byte != end;) {
    const int64_t last = byte->along + int64_t{kVectorBytes} - 1;
    Load& load = loads_[loadCount_++];
    load.offset = direction > 0 ? byte->along : -last;
    load.picks.fill(-1);
    for (; byte != end && byte->along <= last; ++byte) {
      load.picks[byte->place] = static_cast<int8_t>(byte->along * direction - load.offset);
    }
    spareCells = std::max(spareCells, ceilDiv(last - byte[-1].along, magnitude(stride)));
  }
  return spareCells;
}

template <uint64_t kLoads>
void Shuffle::runLines(const Layout& layout) const {
  if constexpr (kLoads < kVectorBytes) {
    if (loadCount_ > kLoads) return runLines<kLoads + 1>(layout);
  }
  const auto vectorAt = [](const void* address) {
    Bytes bytes;
    std::memcpy(&bytes, address, sizeof bytes);
    return bytes;
  };
  vectorized([&] {
    forEach(layout, axis_ + 1, [&](uint64_t src, uint64_t dst) {
      // Copies that the stores cannot alias, and so stay in registers.
      const auto [srcStep, dstStep] = step_;
      Bytes picks[kLoads];
      int64_t offsets[kLoads];
      for (uint64_t k = 0; k < kLoads; ++k) {
        picks[k] = vectorAt(loads_[k].picks.data());
        offsets[k] = loads_[k].offset;
      }
#pragma GCC unroll 2
      for (uint64_t left = stores_; left > 0; --left, src += srcStep, dst += dstStep) {
        Bytes cells{};
        for (uint64_t k = 0; k < kLoads; ++k) {
          cells |= pickBytes(vectorAt(at(src + offsets[k])), picks[k]);
        }
        std::memcpy(at(dst), &cells, sizeof cells);
      }
    });
  });
}

Layout Shuffle::run(Layout layout) const {
  runLines(layout);
  layout.axes[axis_].size -= stores_ * cellsPerStore_;
  for (const Side side : kSides) layout.address[side] += stores_ * step_[side];
  return layout;
}

}  // namespace m3d::host
