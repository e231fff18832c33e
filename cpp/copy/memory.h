#pragma once

#include <optional>

#include "backend/allocation.h"
#include "base/error.h"
#include "platform/file.h"

namespace m3d {

class Device;

// When threads may touch a memory's bytes.
enum class Tenure : uint8_t {
  kStable,    // At any time.
  kHeld,      // At any time, but JavaScript can transfer them to another owner meanwhile.
  kBorrowed,  // Only while the JavaScript thread is inside a native call.
};

// A range of bytes that a copy can name. The engine thread reads it, but only its JavaScript thread
// calls the virtual functions, the destructor included.
class Memory {
 public:
  Memory(uint64_t address, uint64_t size) : address(address), size(size) {}
  explicit Memory(std::shared_ptr<Allocation> storage)
      : address(storage->address),
        size(storage->size),
        allocation(std::move(storage)),
        backend(allocation->backend.get()) {}
  Memory(const Memory&) = delete;
  virtual ~Memory() = default;

  // Throws if JavaScript has taken the bytes away. The answer holds until JavaScript runs again.
  virtual void checkIntact() const {}
  // Improves the tenure of borrowed memory, where the runtime allows it.
  virtual void hold() {}

  Kind kind() const { return allocation ? allocation->kind : Kind::kPageable; }
  bool isHostVisible() const { return !allocation || allocation->isHostVisible(); }
  const File* file() const { return allocation ? allocation->file.get() : nullptr; }
  // Addresses can only be compared within one space.
  uintptr_t addressSpace() const {
    if (file() != nullptr) return file()->identity();
    return allocation && allocation->isOpaqueArray() ? allocation->arrayHandle : 0;
  }
  // How far an array's address moves per byte, row and slice.
  std::array<uint64_t, 3> arrayStrides() const {
    if (allocation->isOpaqueArray()) return {1, kernel::kArrayRowStride, kernel::kArraySliceStride};
    const auto extent = allocation->array.extent();
    return {1, extent[0], extent[0] * extent[1]};
  }

  uint64_t address;
  uint64_t size;
  std::shared_ptr<Allocation> allocation;  // Null for a JavaScript buffer.
  std::shared_ptr<Device> device;          // Null for a file too.
  const Backend* backend = nullptr;        // The one that copies it, if the host cannot.
  uint64_t pitch = 0;                      // Of pitched memory, else 0.
  uint64_t height = 0;
  Tenure tenure = Tenure::kStable;
  bool disposed = false;
  bool fresh = false;  // A new result, which one call writes and nobody can see before it ends.
};

inline bool isBorrowed(const Memory* memory) {
  return memory != nullptr && memory->tenure == Tenure::kBorrowed;
}

// For the JavaScript thread: the error of the first memory of this tenure that has lost its bytes.
std::optional<Error> detachmentOf(const auto& memories, Tenure tenure) {
  try {
    for (const auto& memory : memories) {
      if (memory->tenure == tenure) memory->checkIntact();
    }
  } catch (const Error& error) {
    return error;
  }
  return std::nullopt;
}

}  // namespace m3d
