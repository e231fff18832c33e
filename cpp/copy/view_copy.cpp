// The rules of strided views.
#include <algorithm>
#include <bit>

#include "base/error.h"
#include "copy/copy.h"
#include "geometry/partition.h"

namespace m3d {
namespace {

using Wide = __int128_t;

// Bounds the memory of a batch whose items have many parts each.
constexpr uint64_t kMaxCopies = 1 << 21;

bool isEmpty(const Views& views) {
  const auto* end = views.shape.begin() + views.rank;
  return std::find(views.shape.begin(), end, 0) != end;
}

// Turns the dense byte offsets of a view into an array's own addresses.
void mapOntoArray(WideLayout& layout, Side side, const Memory& memory) {
  const auto extent = memory.allocation->array.extent();
  const std::array<uint64_t, 3> dense{1, extent[0], extent[0] * extent[1]};
  const auto strides = memory.arrayStrides();
  const uint64_t offset = layout.address[side] - memory.address;
  std::array<Range, 3> reach{};
  layout.address[side] = memory.address;
  for (int d = 0; d < 3; ++d) {
    const uint64_t at = offset / dense[d] % extent[d];
    reach[d] = {at, at + (d == 0 ? layout.run : 1)};
    layout.address[side] += at * strides[d];
  }
  bool aligned = true;
  for (int a = 0; a < layout.rank; ++a) {
    int64_t& stride = layout.axes[a].stride[side];
    int d = 2;
    while (d > 0 && magnitude(stride) < dense[d]) --d;
    aligned = aligned && magnitude(stride) % dense[d] == 0;
    const int64_t step = stride / static_cast<int64_t>(dense[d]);
    (step < 0 ? reach[d].begin : reach[d].end) += step * (layout.axes[a].size - 1);
    stride = step * static_cast<int64_t>(strides[d]);
  }
  for (int d = 0; d < 3; ++d) {
    if (!aligned || reach[d].begin >= extent[d] || reach[d].end > extent[d]) {
      fail(kInvalidArgument, nameOf(side), "each axis of ", nameOf(side), " must follow one axis ",
           "of its CUDA array; derive the view from array.view()");
    }
  }
}

// Looks for two rows of the destination that share a byte. Strides that nest, as nearly all do,
// are cleared without any search.
class AliasSearch {
 public:
  explicit AliasSearch(const WideLayout& layout) : layout_(layout) {
    reach_[0] = static_cast<int64_t>(layout.run) - 1;
    for (int a = 0; a < layout.rank; ++a) {
      reach_[a + 1] = reach_[a] + stride(a) * static_cast<int64_t>(layout.axes[a].size - 1);
    }
  }

  bool aliases() {
    for (int a = 0; a < layout_.rank; ++a) {
      if (stride(a) == 0) return true;
    }
    for (int a = 0; a < layout_.rank; ++a) {
      if (stride(a) <= reach_[a] && search(a, 0, 1)) return true;
    }
    return false;
  }

 private:
  int64_t stride(int axis) const { return layout_.axes[axis].stride[kDst]; }

  // Whether a step of at least `least` on `axis`, and any steps below it, cancel `distance`.
  bool search(int axis, int64_t distance, int64_t least) {
    if (axis < 0) return static_cast<int64_t>(magnitude(distance)) <= reach_[0];
    const int64_t most = std::min(static_cast<int64_t>(layout_.axes[axis].size) - 1,
                                  (reach_[axis] - distance) / stride(axis));
    const int64_t below = axis > 0 ? 1 - static_cast<int64_t>(layout_.axes[axis - 1].size) : 0;
    for (int64_t step = std::max(least, (-reach_[axis] - distance) / stride(axis)); step <= most;
         ++step) {
      if (--budget_ < 0 || search(axis - 1, distance + step * stride(axis), below)) return true;
    }
    return false;
  }

  const WideLayout& layout_;
  std::array<int64_t, kMaxWideRank + 1> reach_{};
  int64_t budget_ = 1 << 20;  // Strides too tangled to clear quickly are refused.
};

[[noreturn]] void refuseAliasing(const Views& views) {
  std::string axes;
  for (int a = 0; a < views.rank; ++a) {
    if (views.shape[a] == 1) continue;
    axes += concat(axes.empty() ? "" : ", ", "axis ", a, " has size ", views.shape[a],
                   " and stride ", views.ends[kDst].stride[a]);
  }
  fail(kInvalidArgument, "dst", "elements of dst alias each other (", axes,
       "); give each element a place of its own");
}

// A byte swap is a layout: the bytes of a scalar become an axis, which the source walks backwards.
void addSwap(WideLayout& layout, uint64_t scalarBytes) {
  const auto step = static_cast<int64_t>(scalarBytes);
  layout.axes[layout.rank++] = {layout.run / scalarBytes, {step, step}};
  layout.axes[layout.rank++] = {scalarBytes, {-1, 1}};
  layout.address[kSrc] += scalarBytes - 1;
  layout.run = 1;
}

// A fill passes kDst as `source`: its source mirrors the destination, so that the same axes merge.
WideLayout checkedLayout(const Views& views, Side source) {
  const auto element = static_cast<int64_t>(views.elementBytes);
  WideLayout layout;
  layout.run = element;
  layout.rank = views.rank;
  for (const Side side : kSides) {
    const Side from = side == kSrc ? source : kDst;
    const Views::End& end = views.ends[from];
    checkView(views, from, nameOf(from));
    layout.address[side] = end.operand.address + end.offset * element;
    for (int a = 0; a < views.rank; ++a) {
      Axis& axis = layout.axes[views.rank - 1 - a];
      axis.size = views.shape[a];
      axis.stride[side] = axis.size > 1 ? end.stride[a] * element : 0;
    }
    if (end.operand.memory->kind() == Kind::kArray) mapOntoArray(layout, side, *end.operand.memory);
  }
  // Also keeps the sizes of merged broadcast axes from overflowing.
  Wide bytes = element;
  for (int a = 0; a < views.rank; ++a) {
    bytes *= views.shape[a];
    if (bytes > views.ends[kDst].operand.size) refuseAliasing(views);
  }
  if (views.swapBytes > 1) addSwap(layout, views.swapBytes);
  layout.normalize(kDst);
  if (AliasSearch(layout).aliases()) refuseAliasing(views);
  return layout;
}

void addParts(const WideLayout& whole, const std::array<Memory*, 2>& memory, uint64_t pattern,
              Vector<Copy>& copies) {
  if (whole.rank <= kMaxRank) {
    // Every axis is named, so that nothing is zeroed first: each item of a batch pays for this.
    static_assert(kMaxRank == 5);
    const auto& axes = whole.axes;
    const Layout layout{
        whole.address, whole.run, whole.rank, {axes[0], axes[1], axes[2], axes[3], axes[4]}};
    return copies.push_back({layout, memory, pattern});
  }
  const Partition partition(whole);
  const uint64_t count = partition.count();
  if (copies.size() + count > kMaxCopies) {
    fail(kInvalidArgument, "shape", "this shape and its strides take ", count, " copies of ",
         kMaxRank, " axes, which brings the call past its limit of ", kMaxCopies,
         "; spread the work over several calls");
  }
  for (uint64_t index = 0; index < count; ++index) {
    copies.push_back({partition.part(index), memory, pattern, static_cast<uint32_t>(count)});
  }
}

}  // namespace

void checkView(const Views& views, Side side, const char* field) {
  if (isEmpty(views)) return;
  const Views::End& end = views.ends[side];
  const auto length =
      static_cast<int64_t>(end.operand.size >> std::countr_zero(views.elementBytes));
  if (length == 0) {
    fail(kOutOfBounds, field, "the view's data has no elements; pass data that holds the shape");
  }
  if (end.offset < 0 || end.offset >= length) {
    fail(kOutOfBounds, field, "the view's offset is ", end.offset, ", but its data has ", length,
         " elements");
  }
  Wide lowest = end.offset;
  Wide highest = end.offset;
  for (int a = views.rank - 1; a >= 0; --a) {
    (end.stride[a] < 0 ? lowest : highest) += Wide{end.stride[a]} * (views.shape[a] - 1);
    if (lowest < 0 || highest >= length) {
      const Wide reached = std::clamp<Wide>(lowest < 0 ? lowest : highest, INT64_MIN, INT64_MAX);
      fail(kOutOfBounds, field, "axis ", a, " (size ", views.shape[a], ", stride ", end.stride[a],
           ") reaches element ", static_cast<int64_t>(reached), ", but the view's data has ",
           length, " elements");
    }
  }
}

bool overlapsItself(std::span<const Copy> parts) {
  const Copy& first = parts.front();
  if (parts.size() == 1 || first.isFill()) return first.overlapsItself();
  if (first.memory[kSrc]->addressSpace() != first.memory[kDst]->addressSpace()) return false;
  const auto hull = [&](Side side) {
    Range all = first.layout.range(side);
    for (const Copy& part : parts) {
      const auto [begin, end] = part.layout.range(side);
      all = {std::min(all.begin, begin), std::max(all.end, end)};
    }
    return all;
  };
  return hull(kSrc).meets(hull(kDst));
}

void addViewCopy(const Views& views, Vector<Copy>& copies) {
  if (isEmpty(views)) return;
  addParts(checkedLayout(views, kSrc),
           {views.ends[kSrc].operand.memory, views.ends[kDst].operand.memory}, 0, copies);
}

void addMovedCopy(const Views& views, const Copy& first, const std::array<int64_t, 2>& offsets,
                  Vector<Copy>& copies) {
  Copy moved = first;
  bool fits = first.parts == 1;
  for (const Side side : kSides) {
    const Views::End& end = views.ends[side];
    moved.layout.address[side] += (offsets[side] - end.offset) * views.elementBytes;
    const Range range = moved.layout.range(side);
    fits = fits && end.operand.memory->kind() != Kind::kArray &&
           end.operand.address <= range.begin && range.begin < range.end &&
           range.end <= end.operand.address + end.operand.size;
  }
  if (fits) return copies.push_back(moved);
  Views whole = views;
  for (const Side side : kSides) whole.ends[side].offset = offsets[side];
  addViewCopy(whole, copies);
}

void addViewFill(const Views& views, uint64_t value, Vector<Copy>& copies) {
  if (isEmpty(views)) return;
  const WideLayout layout = checkedLayout(views, kDst);
  for (uint64_t bits = views.elementBytes * 8; bits < 64; bits *= 2) value |= value << bits;
  addParts(layout, {nullptr, views.ends[kDst].operand.memory},
           std::rotl(value, static_cast<int>(layout.address[kDst] % 8 * 8)), copies);
}

Copy zeroFill(Memory& memory) {
  Views bytes{1, 1, {memory.size}, {}};
  bytes.ends[kDst] = {{&memory, memory.address, memory.size}, 0, {1}};
  if (memory.kind() == Kind::kArray) {
    const auto [row, rows, slices] = memory.allocation->array.extent();
    bytes.rank = 3;
    bytes.shape = {slices, rows, row};
    bytes.ends[kDst].stride = {static_cast<int64_t>(row * rows), static_cast<int64_t>(row), 1};
  }
  Vector<Copy> copies;
  addViewFill(bytes, 0, copies);
  return copies.empty() ? Copy{{}, {nullptr, &memory}} : copies.front();
}

}  // namespace m3d
