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
  // Views of too many axes for one layout become so many copies in a row, which are alike, write
  // different bytes and take effect as one.
  uint32_t parts = 1;

  bool isFill() const { return memory[kSrc] == nullptr; }
  bool is(Side side, Kind kind) const {
    return memory[side] != nullptr && memory[side]->kind() == kind;
  }
  bool isPinned(Side side) const { return is(side, Kind::kPinned); }
  // Whether only the addresses differ.
  bool isLike(const Copy& other) const {
    return memory == other.memory && pattern == other.pattern && layout.sameShapeAs(other.layout);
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
  // The half of this copy between `side` and dense bytes at `address` in `buffer`.
  Copy via(Side side, Memory& buffer, uint64_t address) const {
    Copy half{layout.withDense(side, address), memory, pattern};
    half.memory[opposite(side)] = &buffer;
    return half;
  }
};

// Whether the parts of one copy may write bytes that they read.
bool overlapsItself(std::span<const Copy> parts);

// Copies in the order they take effect, and what keeps their memory alive.
struct Batch {
  Vector<Copy> copies;
  Vector<std::shared_ptr<Memory>> memories;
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
  uint64_t elementBytes;
  int rank;
  std::array<uint64_t, kMaxViewRank> shape;
  std::array<End, 2> ends;
  uint64_t swapBytes = 0;  // The size of the scalars whose bytes are reversed, or 0.
};

Copy descriptorCopy(const Descriptor& descriptor);
// These three append the parts of a copy to `copies`, and none if it is empty.
void addViewCopy(const Views& views, Vector<Copy>& copies);
// The same views at other offsets. `first` is their first part at their own.
void addMovedCopy(const Views& views, const Copy& first, const std::array<int64_t, 2>& offsets,
                  Vector<Copy>& copies);
// Fills the destination view with the element held in the low bytes of `value`.
void addViewFill(const Views& views, uint64_t value, Vector<Copy>& copies);
// Checks one view alone, blaming `field`.
void checkView(const Views& views, Side side, const char* field);
Copy zeroFill(Memory& memory);

}  // namespace m3d
