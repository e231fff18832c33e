// Each side of a copy becomes a box in a Frame, and the boxes of a wave are kept in a spatial hash.
#include "plan/waves.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "geometry/frame.h"

namespace m3d {
namespace {

// Memories whose addresses overlap, such as typed arrays over one buffer.
struct Region {
  uintptr_t space;
  Range range;

  Frame frame{range.begin};
  uint64_t boxes = 0;
  Point extentSum{};
  std::array<int, kDims> cellShift{};

  auto key() const { return std::pair(space, range.begin); }
};

Vector<Region> merged(Vector<Region> all) {
  std::ranges::sort(all, {}, &Region::key);
  Vector<Region> regions;
  for (const Region& region : all) {
    if (regions.empty() || regions.back().space != region.space ||
        !regions.back().range.meets(region.range)) {
      regions.push_back(region);
    }
    regions.back().range.end = std::max(regions.back().range.end, region.range.end);
  }
  return regions;
}

// The destinations, with the sources that overlap them. No other source can cause a hazard.
Vector<Region> writtenRegions(std::span<const Copy> copies) {
  const auto forEachMemory = [&](Side side, auto visit) {
    const Memory* last = nullptr;
    for (const Copy& copy : copies) {
      const Memory* memory = copy.memory[side];
      if (memory == nullptr || std::exchange(last, memory) == memory) continue;
      visit(memory->addressSpace(), Range{memory->address, memory->address + memory->size});
    }
  };
  Vector<Region> all;
  forEachMemory(kDst, [&](uintptr_t space, Range range) { all.push_back({space, range}); });
  const Vector<Region> written = all = merged(std::move(all));
  forEachMemory(kSrc, [&](uintptr_t space, Range range) {
    const auto after =
        std::ranges::lower_bound(written, std::pair(space, range.end), {}, &Region::key);
    if (after != written.begin() && after[-1].space == space && after[-1].range.meets(range)) {
      all.push_back({space, range});
    }
  });
  return all.size() == written.size() ? written : merged(std::move(all));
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

bool overlapsItself(std::span<const Copy> parts) {
  if (parts.size() > 1 && !hullsMeet(parts)) return false;
  return std::ranges::any_of(parts, &Copy::overlapsItself) || waves(parts).size() > 1;
}

}  // namespace m3d
