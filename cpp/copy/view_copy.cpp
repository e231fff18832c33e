// The rules of strided views.
#include <algorithm>
#include <bit>

#include "base/error.h"
#include "copy/copy.h"
#include "geometry/partition.h"

namespace m3d {
namespace {

using Wide = __int128_t;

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
    reach[d] = {at, at + (d == 0 ? layout.rowBytes(side) : 1)};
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
    reach_[0] = static_cast<int64_t>(layout.rowBytes(kDst)) - 1;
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

// The facade derives the channels from a conversion that it has checked, so this is only a guard.
void addConversion(WideLayout& layout, const Views& views) {
  const auto [axis, first, step] = views.channels;
  const bool varies = axis >= 0 && views.shape[axis] > 1 && step != 0;
  const Wide last = varies ? first + Wide{step} * (views.shape[axis] - 1) : first;
  const Wide count = std::max<uint64_t>(views.conversion->channels.size(), 1);
  if (std::min<Wide>(first, last) < 0 || std::max<Wide>(first, last) >= count) {
    fail(kInvalidArgument, "scale", "the conversion has too few channels");
  }
  layout.elements = {{views.conversion->width(kSrc), views.conversion->width(kDst)},
                     static_cast<int16_t>(varies ? views.rank - 1 - axis : -1),
                     static_cast<int32_t>(first),
                     static_cast<int32_t>(varies ? step : 0)};
  layout.run = std::ranges::min(layout.elements.width);
}

// A fill passes kDst as `source`: its source mirrors the destination, so that the same axes merge.
WideLayout checkedLayout(const Views& views, Side source) {
  WideLayout layout;
  layout.run = views.elementBytes;
  layout.rank = views.rank;
  if (source == kSrc && views.conversion != nullptr) addConversion(layout, views);
  for (const Side side : kSides) {
    const Side from = side == kSrc ? source : kDst;
    const Views::End& end = views.ends[from];
    const auto element = static_cast<int64_t>(views.width(from));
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
  Wide bytes = views.elementBytes;
  for (int a = 0; a < views.rank; ++a) {
    bytes *= views.shape[a];
    if (bytes > views.ends[kDst].operand.size) refuseAliasing(views);
  }
  if (source == kSrc && views.swapBytes > 1) addSwap(layout, views.swapBytes);
  layout.normalize(kDst);
  if (AliasSearch(layout).aliases()) refuseAliasing(views);
  return layout;
}

void addParts(const WideLayout& whole, const std::array<Memory*, 2>& memory, uint64_t pattern,
              const Conversion* conversion, Vector<Copy>& copies) {
  if (whole.rank <= kMaxRank) {
    // Every axis is named, so that nothing is zeroed first: each item of a batch pays for this.
    static_assert(kMaxRank == 5);
    const auto& axes = whole.axes;
    const Layout layout{whole.address,
                        whole.run,
                        whole.rank,
                        whole.elements,
                        {axes[0], axes[1], axes[2], axes[3], axes[4]}};
    return copies.push_back({layout, memory, pattern, conversion});
  }
  const Partition partition(whole);
  const uint64_t count = partition.count();
  checkCopyCount(copies.size() + count);
  for (uint64_t index = 0; index < count; ++index) {
    copies.push_back(
        {partition.part(index), memory, pattern, conversion, static_cast<uint32_t>(count)});
  }
}

}  // namespace

bool Views::isEmpty() const {
  const auto end = shape.begin() + rank;
  return std::find(shape.begin(), end, 0) != end;
}

void checkCopyCount(uint64_t count) {
  constexpr uint64_t kMaxCopies = 1 << 21;
  if (count <= kMaxCopies) return;
  fail(kInvalidArgument, "shape", "this shape, with its strides and padding, is cut into so many ",
       "copies that they bring the call past its limit of ", kMaxCopies,
       "; spread the work over several calls");
}

void checkDestination(const Views& views) { checkedLayout(views, kDst); }

void checkView(const Views& views, Side side, const char* field) {
  if (views.isEmpty()) return;
  const Views::End& end = views.ends[side];
  const auto length = static_cast<int64_t>(end.operand.size >> std::countr_zero(views.width(side)));
  const auto refuse = [&](const auto&... reach) {
    const File* file = end.operand.memory->file();
    if (file == nullptr)
      fail(kOutOfBounds, field, reach..., ", but the view's data has ", length, " elements");
    throw Error{
        kOutOfBounds,
        field,
        concat(reach..., ", but ", file->path, " has ", file->size(),
               " bytes, which leaves the view ", length, " elements; it may have been cut short"),
        false,
        -1,
        file->path};
  };
  if (length == 0 && end.operand.memory->file() == nullptr) {
    fail(kOutOfBounds, field, "the view's data has no elements; pass data that holds the shape");
  }
  if (end.offset < 0 || end.offset >= length) refuse("the view's offset is ", end.offset);
  Wide lowest = end.offset;
  Wide highest = end.offset;
  for (int a = views.rank - 1; a >= 0; --a) {
    (end.stride[a] < 0 ? lowest : highest) += Wide{end.stride[a]} * (views.shape[a] - 1);
    if (lowest < 0 || highest >= length) {
      const Wide reached = std::clamp<Wide>(lowest < 0 ? lowest : highest, INT64_MIN, INT64_MAX);
      refuse("axis ", a, " (size ", views.shape[a], ", stride ", end.stride[a],
             ") reaches element ", static_cast<int64_t>(reached));
    }
  }
}

bool hullsMeet(std::span<const Copy> parts) {
  std::array<Range, 2> hull{{{UINT64_MAX, 0}, {UINT64_MAX, 0}}};
  for (const Copy& part : parts) {
    for (const Side side : kSides) {
      if (part.memory[side] == nullptr) continue;
      if (part.memory[side]->addressSpace() != part.memory[kDst]->addressSpace()) return false;
      const auto [begin, end] = part.layout.range(side);
      hull[side] = {std::min(hull[side].begin, begin), std::max(hull[side].end, end)};
    }
  }
  return hull[kSrc].meets(hull[kDst]);
}

void addViewCopy(const Views& views, Vector<Copy>& copies) {
  if (views.isEmpty()) return;
  addParts(checkedLayout(views, kSrc),
           {views.ends[kSrc].operand.memory, views.ends[kDst].operand.memory}, 0, views.conversion,
           copies);
}

void addMovedCopy(const Views& views, const Copy& first, const std::array<int64_t, 2>& offsets,
                  Vector<Copy>& copies) {
  Copy& moved = copies.emplace_back(first);
  bool fits = moved.parts == 1;
  for (const Side side : kSides) {
    const Views::End& end = views.ends[side];
    moved.layout.address[side] += (offsets[side] - end.offset) * views.width(side);
    const Range range = moved.layout.range(side);
    fits = fits && end.operand.memory->kind() != Kind::kArray &&
           end.operand.address <= range.begin && range.begin < range.end &&
           range.end <= end.operand.address + end.operand.size;
  }
  if (fits) return;
  copies.pop_back();
  Views whole = views;
  for (const Side side : kSides) whole.ends[side].offset = offsets[side];
  addViewCopy(whole, copies);
}

void addViewFill(const Views& views, Element value, Vector<Copy>& copies) {
  if (views.isEmpty()) return;
  const auto fill = [&](const WideLayout& layout, uint64_t word) {
    addParts(layout, {nullptr, views.ends[kDst].operand.memory},
             std::rotl(word, static_cast<int>(layout.address[kDst] % 8 * 8)), nullptr, copies);
  };
  WideLayout layout = checkedLayout(views, kDst);
  for (uint64_t bits = views.elementBytes * 8; bits < 64; bits *= 2) value[0] |= value[0] << bits;
  if (views.elementBytes < 16 || value[0] == value[1]) return fill(layout, value[0]);
  // A pattern has 8 bytes, so the halves of a complex128 are filled one by one.
  layout.axes[layout.rank++] = {layout.run / 16, {16, 16}};
  layout.run = 8;
  layout.normalize(kDst);
  fill(layout, value[0]);
  for (uint64_t& address : layout.address) address += 8;
  fill(layout, value[1]);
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
  addViewFill(bytes, {}, copies);
  return copies.empty() ? Copy{{}, {nullptr, &memory}} : copies.front();
}

}  // namespace m3d
