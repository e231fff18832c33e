// Finds the footprints near a given one, among many. An index of address ranges would not do: the
// range of one brick of a volume meets those of a whole slab of bricks.
//
// Footprints are grouped by their strides and rough size, and each group is sorted by address. For
// a query, the addresses at which a member would touch it form a strided region (a Minkowski sum),
// and the search leaps from one part of that region to the next.
#pragma once

#include <map>

#include "geometry/footprint.h"

namespace m3d {

// A footprint's space and strides, with its sizes rounded up to powers of two.
struct FootprintGroup {
  explicit FootprintGroup(const Footprint& member);
  explicit FootprintGroup(uintptr_t space) : space(space) {}

  auto operator<=>(const FootprintGroup&) const = default;

  uintptr_t space;
  uint64_t run = 0;
  int rank = 0;
  std::array<std::pair<uint64_t, uint64_t>, kMaxRank> axes{};  // Stride and size.
};

// Holds every address at which a member of the group could start and overlap the query.
class StartRegion {
 public:
  static constexpr uint64_t kNone = UINT64_MAX;

  StartRegion(const FootprintGroup& group, const Footprint& query);

  // The lowest such address from `address` on, or kNone.
  uint64_t firstFrom(uint64_t address) const;

 private:
  uint64_t firstOffsetFrom(uint64_t offset, int rank) const;

  int64_t begin_ = 0;
  uint64_t run_;
  int rank_ = 0;
  std::array<std::pair<uint64_t, uint64_t>, size_t{2} * kMaxRank> axes_;
};

template <class Value>
class FootprintIndex {
 public:
  struct Entry {
    Footprint bytes;
    Value value;
  };

  uint64_t size() const { return size_; }

  void add(const Footprint& bytes, Value value) {
    groups_[FootprintGroup(bytes)].emplace(bytes.layout.address[kDst],
                                           Entry{bytes, std::move(value)});
    ++size_;
  }

  // The value that was added last with these very bytes, unless others have its address since.
  Value* findEqual(const Footprint& bytes) {
    const auto group = groups_.find(FootprintGroup(bytes));
    if (group == groups_.end()) return nullptr;
    auto after = group->second.upper_bound(bytes.layout.address[kDst]);
    if (after == group->second.begin()) return nullptr;
    const Layout& found = (--after)->second.bytes.layout;
    const bool isEqual = found.address == bytes.layout.address && found.sameShapeAs(bytes.layout);
    return isEqual ? &after->second.value : nullptr;
  }

  enum class Verdict : uint8_t { kKeep, kErase, kStop };

  // Asks `visit` about every entry that overlaps the query, and some that only lie near it.
  template <class Visit>
  void visitNear(const Footprint& query, Visit visit) {
    auto group = groups_.lower_bound(FootprintGroup(query.space));
    while (group != groups_.end() && group->first.space == query.space) {
      const StartRegion region(group->first, query);
      Members& members = group->second;
      for (auto at = members.begin(); at != members.end();) {
        if (const uint64_t next = region.firstFrom(at->first); next != at->first) {
          at = members.lower_bound(next);
          continue;
        }
        const Verdict verdict = visit(at->second);
        if (verdict == Verdict::kStop) return;
        if (verdict == Verdict::kErase) --size_;
        at = verdict == Verdict::kErase ? members.erase(at) : std::next(at);
      }
      group = members.empty() ? groups_.erase(group) : std::next(group);
    }
  }

  template <class Test>
  void eraseIf(Test test) {
    for (auto& [group, members] : groups_) {
      size_ -=
          std::erase_if(members, [&](const auto& member) { return test(member.second.value); });
    }
    std::erase_if(groups_, [](const auto& group) { return group.second.empty(); });
  }

 private:
  using Members = std::multimap<uint64_t, Entry>;

  std::map<FootprintGroup, Members> groups_;
  uint64_t size_ = 0;
};

}  // namespace m3d
