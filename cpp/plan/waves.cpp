// Addresses are read as coordinates in a frame, the strides of one of the copies. A footprint then
// becomes a box, and the boxes of a wave are kept in a spatial hash.
#include "plan/waves.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace m3d {
namespace {

constexpr int kDims = kMaxRank + 1;
using Point = std::array<uint64_t, kDims>;

// Both corners are inside.
struct Box {
  Point low{};
  Point high{};
};

class Frame {
 public:
  explicit Frame(uint64_t base) : base_(base) {}

  int dims() const { return dims_; }

  // Takes the layout's strides if they tell more about the volume than those seen so far.
  void learn(const Layout& layout, Side side) {
    if (layout.rank < dims_) return;
    const Layout alone = layout.alone(side);
    if (alone.rank < dims_) return;
    dims_ = 1;
    for (int a = 0; a < alone.rank; ++a) {
      const uint64_t stride = alone.axes[a].stride[side];
      if (stride > unit_[dims_ - 1]) unit_[dims_++] = stride;
    }
  }

  // `box` starts out as zeros.
  void enclose(Box& box, const Layout& layout, Side side) const {
    uint64_t offset = layout.range(side).begin - base_;
    for (int d = dims_ - 1; d > 0; --d) {
      box.low[d] = box.high[d] = offset / unit_[d];
      offset %= unit_[d];
    }
    box.low[0] = offset;
    box.high[0] = offset + layout.run - 1;
    for (int a = 0; a < layout.rank; ++a) {
      add(box.high, magnitude(layout.axes[a].stride[side]), layout.axes[a].size - 1);
    }
    // What runs past the end of a row covers whole rows, and likewise further up.
    uint64_t reach = 0;
    for (int d = 1; d < dims_; ++d) {
      reach += box.high[d - 1] * unit_[d - 1];
      if (reach < unit_[d]) continue;
      box.high[d] += reach / unit_[d];
      reach = unit_[d] - 1;
      for (int inner = 0; inner < d; ++inner) {
        box.low[inner] = 0;
        box.high[inner] = (unit_[inner + 1] - 1) / unit_[inner];
      }
    }
  }

  bool meet(const Box& a, const Box& b) const {
    for (int d = 0; d < dims_; ++d) {
      if (a.high[d] < b.low[d] || b.high[d] < a.low[d]) return false;
    }
    return true;
  }

 private:
  void add(Point& point, uint64_t offset, uint64_t times) const {
    for (int d = dims_ - 1; d > 0; --d) {
      if (offset < unit_[d]) continue;
      const uint64_t steps = offset == unit_[d] ? 1 : offset / unit_[d];
      point[d] += steps * times;
      offset -= steps * unit_[d];
    }
    point[0] += offset * times;
  }

  uint64_t base_;
  Point unit_{1};
  int dims_ = 1;
};

// Memories whose addresses overlap, such as typed arrays over one buffer.
struct Region {
  uintptr_t space;
  Range range;
  bool written;
  Frame frame{range.begin};
  uint64_t boxes = 0;
  Point extentSum{};
  std::array<int, kDims> cellShift{};

  auto key() const { return std::pair(space, range.begin); }
};

Vector<Region> writtenRegions(std::span<const Copy> copies) {
  Vector<Region> all;
  std::array<const Memory*, 2> last{};
  for (const Copy& copy : copies) {
    for (const Side side : kSides) {
      const Memory* memory = copy.memory[side];
      if (memory == nullptr || std::exchange(last[side], memory) == memory) continue;
      all.push_back({memory->addressSpace(),
                     {memory->address, memory->address + memory->size},
                     side == kDst});
    }
  }
  std::ranges::sort(all, {}, &Region::key);
  Vector<Region> merged;
  for (const Region& region : all) {
    if (merged.empty() || merged.back().space != region.space ||
        !merged.back().range.meets(region.range)) {
      merged.push_back(region);
    }
    merged.back().range.end = std::max(merged.back().range.end, region.range.end);
    merged.back().written |= region.written;
  }
  std::erase_if(merged, [](const Region& region) { return !region.written; });
  return merged;
}

Region* regionOf(Vector<Region>& regions, const Memory* memory) {
  if (memory == nullptr) return nullptr;
  const std::pair key(memory->addressSpace(), memory->address);
  auto found = std::ranges::upper_bound(regions, key, {}, &Region::key);
  if (found == regions.begin()) return nullptr;
  --found;
  return found->space == key.first && key.second < found->range.end ? &*found : nullptr;
}

struct Touch {
  Touch(Region* region, size_t copy, Side side) : region(region), copy(copy), side(side) {}

  Region* region;
  size_t copy;
  Side side;
  Box box;
};

// The touches of the current wave. Where they crowd, the wave ends early, which bounds the work.
class Wave {
 public:
  explicit Wave(size_t touches) : buckets_(std::bit_ceil(2 * touches + 1)) {
    links_.reserve(touches);
    members_.reserve(touches);
  }

  void clear() {
    ++number_;
    links_.clear();
    members_.clear();
    large_.clear();
  }

  // False if the touch cannot join, after which the wave must be cleared.
  bool add(const Touch& touch) {
    const auto clashes = [&](const Touch* other) {
      return other->region == touch.region && other->copy != touch.copy &&
             (other->side == kDst || touch.side == kDst) &&
             touch.region->frame.meet(other->box, touch.box);
    };
    const int dims = touch.region->frame.dims();
    Point first;
    Point last;
    Point cell;
    uint64_t count = 1;
    for (int d = 0; d < dims; ++d) {
      cell[d] = first[d] = touch.box.low[d] >> touch.region->cellShift[d];
      last[d] = touch.box.high[d] >> touch.region->cellShift[d];
      count *= std::min(last[d] - first[d], kCrowd) + 1;
    }
    if (count > kCrowd) {
      if (large_.size() == kCrowd || std::ranges::any_of(members_, clashes)) return false;
      large_.push_back(&touch);
      count = 0;
    } else if (std::ranges::any_of(large_, clashes)) {
      return false;
    }
    members_.push_back(&touch);

    for (; count > 0; --count) {
      Bucket& bucket = bucketOf(*touch.region, cell);
      uint64_t length = 0;
      for (uint32_t at = bucket.first; at != kNone; at = links_[at].next) {
        if (++length > 2 * kCrowd || clashes(links_[at].touch)) return false;
      }
      links_.push_back({&touch, std::exchange(bucket.first, static_cast<uint32_t>(links_.size()))});
      for (int d = 0; d < dims && ++cell[d] > last[d]; ++d) cell[d] = first[d];
    }
    return true;
  }

 private:
  static constexpr uint64_t kCrowd = 64;
  static constexpr uint64_t kNearCells = 32;
  static constexpr uint32_t kNone = UINT32_MAX;
  struct Bucket {
    uint32_t wave = 0;
    uint32_t first = kNone;
  };
  struct Link {
    const Touch* touch;
    uint32_t next;
  };

  Bucket& bucketOf(const Region& region, const Point& cell) {
    constexpr uint64_t kGolden = 0x9e3779b97f4a7c15;
    uint64_t hash = region.range.begin + region.space;
    for (int d = 1; d < region.frame.dims(); ++d) hash = std::rotl((hash + cell[d]) * kGolden, 32);
    // Neighbours along a row get neighbouring buckets, or a large batch would wait for the cache.
    hash = std::rotl((hash + cell[0] / kNearCells) * kGolden, 32) + cell[0] % kNearCells;
    Bucket& bucket = buckets_[hash & (buckets_.size() - 1)];
    if (bucket.wave != number_) bucket = {number_, kNone};
    return bucket;
  }

  Vector<Bucket> buckets_;
  Vector<Link> links_;
  Vector<const Touch*> members_;
  Vector<const Touch*> large_;
  uint32_t number_ = 0;
};

Vector<Touch> touchesOf(std::span<const Copy> copies, Vector<Region>& regions) {
  Vector<Touch> touches;
  touches.reserve(copies.size());
  std::array<std::pair<const Memory*, Region*>, 2> last{};
  for (size_t index = 0; index < copies.size(); ++index) {
    for (const Side side : kSides) {
      auto& [memory, region] = last[side];
      if (std::exchange(memory, copies[index].memory[side]) != copies[index].memory[side])
        region = regionOf(regions, memory);
      if (region == nullptr) continue;
      region->frame.learn(copies[index].layout, side);
      touches.emplace_back(region, index, side);
    }
  }
  for (Touch& touch : touches) {
    Region& region = *touch.region;
    region.frame.enclose(touch.box, copies[touch.copy].layout, touch.side);
    ++region.boxes;
    for (int d = 0; d < region.frame.dims(); ++d)
      region.extentSum[d] += touch.box.high[d] - touch.box.low[d];
  }
  // A cell is about as large as the average box.
  for (Region& region : regions) {
    for (int d = 0; d < region.frame.dims(); ++d) {
      region.cellShift[d] = static_cast<int>(std::bit_width(region.extentSum[d] / region.boxes));
    }
  }
  return touches;
}

}  // namespace

bool mayOverlap(const Footprint& a, const Footprint& b) {
  if (a.space != b.space || !a.range.meets(b.range)) return false;
  Frame frame(std::min(a.base, b.base));
  frame.learn(a.layout, a.side);
  frame.learn(b.layout, b.side);
  std::array<Box, 2> boxes;
  frame.enclose(boxes[0], a.layout, a.side);
  frame.enclose(boxes[1], b.layout, b.side);
  return frame.meet(boxes[0], boxes[1]);
}

bool covers(const Footprint& outer, const Footprint& inner) {
  if (outer.space != inner.space || inner.range.begin < outer.range.begin ||
      inner.range.end > outer.range.end) {
    return false;
  }
  const Layout bytes = outer.layout.alone(outer.side);
  return bytes.rank == 0 || bytes.sameShapeAs(inner.layout.alone(inner.side));
}

bool overlapsItself(const Copy& copy) {
  return !copy.isFill() && copy.layout.range(kSrc).meets(copy.layout.range(kDst)) &&
         mayOverlap({copy, kSrc}, {copy, kDst});
}

Vector<std::span<const Copy>> waves(std::span<const Copy> copies) {
  if (copies.size() < 2) return {copies};
  Vector<Region> regions = writtenRegions(copies);
  const Vector<Touch> touches = touchesOf(copies, regions);
  Vector<std::span<const Copy>> result;
  Wave wave(touches.size());
  size_t start = 0;
  for (size_t at = 0; at < touches.size(); ++at) {
    if (wave.add(touches[at])) continue;
    const size_t copy = touches[at].copy;
    result.push_back(copies.subspan(start, copy - start));
    start = copy;
    wave.clear();
    if (touches[at - 1].copy == copy) wave.add(touches[at - 1]);
    wave.add(touches[at]);
  }
  result.push_back(copies.subspan(start));
  return result;
}

}  // namespace m3d
