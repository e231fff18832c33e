// The rules of CUDA_MEMCPY3D.
#include "base/error.h"
#include "copy/copy.h"

namespace m3d {
namespace {

constexpr std::array kExtentNames{"WidthInBytes", "Height", "Depth"};
constexpr std::array kOriginNames{"XInBytes", "Y", "Z"};

// a * b + c, or the largest value where that overflows: no buffer is as large.
uint64_t multiplyAdd(uint64_t a, uint64_t b, uint64_t c) {
  uint64_t result = 0;
  const bool overflows =
      __builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, c, &result);
  return overflows ? UINT64_MAX : result;
}

class EndChecker {
 public:
  EndChecker(const Descriptor& descriptor, Side side)
      : end_(descriptor.ends[side]), extent_(descriptor.extent), side_(side) {
    for (int a = 0; a < 3; ++a) stop_[a] = end_.origin[a] + extent_[a];
  }

  void checkOperand() const {
    const Kind kind = end_.operand.memory->kind();
    if (end_.field == Descriptor::Field::kHost && kind > Kind::kManaged && kind != Kind::kFile) {
      refuse(kInvalidArgument, "Host",
             " takes host, pinned or managed memory, or a file; pass this as ",
             field(kind == Kind::kArray ? "Array" : "Device"));
    }
    if (end_.field == Descriptor::Field::kArray && kind != Kind::kArray) {
      refuse(kInvalidArgument, "Array", " takes an array from createArray()");
    }
    const bool addressable =
        kind == Kind::kDevice || kind == Kind::kManaged || (kind == Kind::kPinned && end_.unified);
    if (end_.field == Descriptor::Field::kDevice && !addressable) {
      refuse(kInvalidArgument, "Device", " takes device or managed memory, or pinned memory with ",
             "MemoryType.UNIFIED; pass this as ", field(kind == Kind::kArray ? "Array" : "Host"));
    }
  }

  // How far the address moves per byte, row and slice.
  std::array<uint64_t, 3> strides() const {
    return end_.field == Descriptor::Field::kArray ? arrayStrides() : linearStrides();
  }

 private:
  std::string field(const char* name) const { return concat(nameOf(side_), name); }

  [[noreturn]] void refuse(const char* code, const char* name, const auto&... rest) const {
    fail(code, field(name), field(name), rest...);
  }

  [[noreturn]] void outOfBounds(int axis, const auto&... limit) const {
    const std::string origin = field(kOriginNames[axis]);
    fail(kOutOfBounds, end_.origin[axis] > 0 ? origin : kExtentNames[axis], origin, " + ",
         kExtentNames[axis], " is ", end_.origin[axis], " + ", extent_[axis], ", ", limit...);
  }

  std::array<uint64_t, 3> arrayStrides() const {
    const ArrayShape& shape = end_.operand.memory->allocation->array;
    const uint64_t element = shape.elementBytes();
    if (end_.origin[0] % element != 0) {
      refuse(kInvalidArgument, "XInBytes", " is ", end_.origin[0],
             ", which is no multiple of the array's ", element, "-byte elements");
    }
    const auto limit = shape.extent();
    for (int a = 0; a < 3; ++a) {
      if (stop_[a] > limit[a]) outOfBounds(a, "but the array ends at ", limit[a]);
    }
    return end_.operand.memory->arrayStrides();
  }

  // One past the last byte. The last row needs no padding.
  uint64_t bytesNeeded(uint64_t pitch, uint64_t height) const {
    return multiplyAdd(multiplyAdd(stop_[2] - 1, height, stop_[1] - 1), pitch, stop_[0]);
  }

  std::array<uint64_t, 3> linearStrides() const {
    const Memory& memory = *end_.operand.memory;
    const uint64_t size = end_.operand.size;
    const uint64_t givenPitch = end_.pitch != 0 ? end_.pitch : memory.pitch;
    const uint64_t givenHeight = end_.height != 0 ? end_.height : memory.height;
    const uint64_t pitch = givenPitch != 0 ? givenPitch : stop_[0];
    const uint64_t height = givenHeight != 0 ? givenHeight : stop_[1];
    if (pitch < stop_[0]) {
      refuse(kOutOfBounds, "Pitch", " is ", pitch, ", less than ", field("XInBytes"),
             " + WidthInBytes = ", stop_[0], "; it is the length of a whole row, in bytes");
    }
    if (height < stop_[1]) {
      refuse(kOutOfBounds, "Height", " is ", height, ", less than ", field("Y"),
             " + Height = ", stop_[1], "; it is the number of rows in a whole slice");
    }
    if (const uint64_t needed = bytesNeeded(pitch, height); needed > size) {
      const bool sliceFits = multiplyAdd(stop_[1] - 1, pitch, stop_[0]) <= size;
      const int axis = sliceFits ? 2 : static_cast<int>(stop_[0] <= size);
      outOfBounds(axis, "which with a pitch of ", pitch, " and a height of ", height, " needs ",
                  needed == UINT64_MAX ? "over 2^64" : concat(needed), " bytes, but the ",
                  nameOf(side_), " memory has ", size);
    }
    const bool usesHeight = stop_[2] > 1;
    const bool usesPitch = usesHeight || stop_[1] > 1;
    if (givenPitch == 0 && usesPitch && bytesNeeded(pitch + 1, height) <= size) {
      refuse(kInvalidArgument, "Pitch", " is missing, and ", size, " bytes could hold rows longer ",
             "than ", pitch, "; give the length of a whole row, in bytes");
    }
    if (givenHeight == 0 && usesHeight && bytesNeeded(pitch, height + 1) <= size) {
      refuse(kInvalidArgument, "Height", " is missing, and ", size, " bytes could hold slices of ",
             "more than ", height, " rows; give the number of rows in a whole slice");
    }
    return {1, pitch, usesHeight ? pitch * height : 0};
  }

  const Descriptor::End& end_;
  const std::array<uint64_t, 3>& extent_;
  Side side_;
  std::array<uint64_t, 3> stop_{};
};

}  // namespace

Copy descriptorCopy(const Descriptor& descriptor) {
  const auto [width, height, depth] = descriptor.extent;
  const bool empty = width == 0 || height == 0 || depth == 0;
  Copy copy;
  Layout& layout = copy.layout;
  for (const Side side : kSides) {
    const Descriptor::End& end = descriptor.ends[side];
    const EndChecker checker(descriptor, side);
    checker.checkOperand();
    copy.memory[side] = end.operand.memory;
    if (empty) continue;
    const auto strides = checker.strides();
    layout.address[side] = end.operand.address;
    for (int a = 0; a < 3; ++a) layout.address[side] += end.origin[a] * strides[a];
    layout.axes[0].stride[side] = static_cast<int64_t>(strides[1]);
    layout.axes[1].stride[side] = static_cast<int64_t>(strides[2]);
  }
  if (empty) return copy;
  layout.run = width;
  layout.rank = 2;
  layout.axes[0].size = height;
  layout.axes[1].size = depth;
  layout.normalize(kDst);
  return copy;
}

}  // namespace m3d
