// A checked copy. The factories here hold every rule about bounds; nothing else repeats them.
#pragma once

#include <memory>
#include <span>

#include "base/recycling.h"
#include "copy/memory.h"
#include "geometry/footprint.h"

namespace m3d {

struct Copy {
  Layout layout;  // Normalized for kDst. An empty copy has a run of 0.
  std::array<Memory*, 2> memory{};
  // A fill has no source memory: the byte at address `a` becomes byte `a % 8` of the pattern.
  uint64_t pattern = 0;
  const Conversion* conversion = nullptr;  // Set if the layout converts.
  // Views of too many axes for one layout, and padded boxes, become so many copies in a row, which
  // write different bytes and take effect as one. It counts in the first of them.
  uint32_t parts = 1;

  bool isFill() const { return memory[kSrc] == nullptr; }
  bool is(Side side, Kind kind) const {
    return memory[side] != nullptr && memory[side]->kind() == kind;
  }
  bool isPinned(Side side) const { return is(side, Kind::kPinned); }
  bool usesFiles() const { return is(kSrc, Kind::kFile) || is(kDst, Kind::kFile); }
  // Whether only the addresses differ.
  bool isLike(const Copy& other) const {
    return memory == other.memory && pattern == other.pattern && conversion == other.conversion &&
           layout.sameShapeAs(other.layout);
  }
  Footprint footprint(Side side) const {
    return {layout, side, memory[side]->addressSpace(), memory[side]->address};
  }
  bool overlapsItself() const {
    return !isFill() && layout.range(kSrc).meets(layout.range(kDst)) &&
           mayOverlap(footprint(kSrc), footprint(kDst));
  }
  KernelEnds kernelEnds() const {
    const KernelEnd fill{kernel::Access::kPattern, false, false, pattern};
    return {isFill() ? fill : memory[kSrc]->allocation->kernelEnd(),
            memory[kDst]->allocation->kernelEnd()};
  }
  // The side with the wider elements. A device converts sooner than the host, so it wins a tie.
  Side convertingSide() const {
    const auto [from, to] = layout.elements.width;
    return from > to || (from == to && !memory[kSrc]->isHostVisible()) ? kSrc : kDst;
  }
  // The half of this copy between `side` and dense elements, of the narrower type, at `address` in
  // `buffer`.
  Copy via(Side side, Memory& buffer, uint64_t address) const {
    const bool converts = conversion != nullptr && side == convertingSide();
    Copy half{converts ? layout.withDense(side, address) : layout.withDenseBytes(side, address),
              memory, pattern, converts ? conversion : nullptr};
    half.memory[opposite(side)] = &buffer;
    return half;
  }
};

inline uint64_t bytesOf(std::span<const Copy> copies) {
  uint64_t bytes = 0;
  for (const Copy& copy : copies) bytes += copy.layout.bytes();
  return bytes;
}
// Whether the range of all that the parts of one copy read meets that of all that they write.
bool hullsMeet(std::span<const Copy> parts);
// Refuses a call that has come to so many copies, which bounds its memory.
void checkCopyCount(uint64_t count);

// Copies in the order they take effect, and what keeps their memory alive.
struct Batch {
  Vector<Copy> copies;
  Vector<std::shared_ptr<Memory>> memories;
  Vector<std::shared_ptr<const Conversion>> conversions;
};

// The part of a memory that the caller passed: a typed array may cover some of a pinned block.
struct Operand {
  Memory* memory = nullptr;
  uint64_t address = 0;
  uint64_t size = 0;
};

struct Descriptor {
  enum class Field : uint8_t { kHost = 1, kDevice, kArray };
  struct End {
    Operand operand;
    Field field;  // Which of the three operand fields held it.
    bool unified;
    std::array<uint64_t, 3> origin;
    uint64_t pitch;
    uint64_t height;
  };
  std::array<uint64_t, 3> extent;
  std::array<End, 2> ends;
};

// Offsets and strides are in elements, slowest axis first.
struct Views {
  struct End {
    Operand operand;
    int64_t offset;
    std::array<int64_t, kMaxViewRank> stride;
  };
  // Index i of `axis`, or every element if that is -1, takes channel first + i * step.
  struct Channels {
    int axis = -1;
    int64_t first = 0;
    int64_t step = 0;
  };

  bool isEmpty() const;
  uint64_t width(Side side) const {
    return conversion != nullptr ? conversion->width(side) : elementBytes;
  }

  uint64_t elementBytes;  // Of the destination.
  int rank;
  std::array<uint64_t, kMaxViewRank> shape;
  std::array<End, 2> ends;
  uint64_t swapBytes = 0;  // The size of the scalars whose bytes are reversed, or 0.
  const Conversion* conversion = nullptr;
  Channels channels;
};

// The bytes of one element, as they lie in memory.
using Element = std::array<uint64_t, 2>;

Copy descriptorCopy(const Descriptor& descriptor);
// These three append the parts of a copy to `copies`, and none if it is empty.
void addViewCopy(const Views& views, Vector<Copy>& copies);
// The same views at other offsets. `first` is their first part at their own.
void addMovedCopy(const Views& views, const Copy& first, const std::array<int64_t, 2>& offsets,
                  Vector<Copy>& copies);
void addViewFill(const Views& views, Element value, Vector<Copy>& copies);
// Checks one view alone, blaming `field`.
void checkView(const Views& views, Side side, const char* field);
void checkDestination(const Views& views);
Copy zeroFill(Memory& memory);

}  // namespace m3d
