#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "backend/array_shape.h"

namespace m3d {

class Backend;
class Device;

enum class Kind : uint8_t { kPageable, kPinned, kManaged, kDevice, kArray };

// Storage as a backend handed it out. Threads may share it.
struct Allocation {
  Allocation(Kind kind, uint64_t address, uint64_t size)
      : kind(kind), address(address), size(size) {}
  Allocation(const Allocation&) = delete;
  ~Allocation() {
    if (release && !abandoned) release();
  }

  Kind kind;
  uint64_t address;
  uint64_t size;
  // The backend whose queues can reach it. Null for memory that only the host can.
  std::shared_ptr<Backend> backend;
  std::function<void()> release;
  bool imported = false;  // From another process, and so perhaps on another GPU, without atomics.
  std::atomic<bool> exported =
      false;  // Its address has left the library, so other work may use it.
  std::atomic<bool> abandoned = false;  // Something that we cannot track still points here.

  ArrayShape array;
  uint64_t arrayHandle = 0;
  uint64_t surface = 0;

  // An array that a queue reaches has no address, only coordinates (kernels/shape.h).
  bool isOpaqueArray() const { return kind == Kind::kArray && backend != nullptr; }
  bool isHostVisible() const { return kind < Kind::kDevice || backend == nullptr; }
};

// A range of bytes that a copy can name. It belongs to one JavaScript thread.
class Memory {
 public:
  Memory(uint64_t address, uint64_t size) : address(address), size(size) {}
  explicit Memory(std::shared_ptr<Allocation> storage)
      : address(storage->address), size(storage->size), allocation(std::move(storage)) {}
  Memory(const Memory&) = delete;
  virtual ~Memory() = default;

  // Throws if JavaScript has taken the bytes away. The answer holds until JavaScript runs again.
  virtual void checkIntact() const {}

  Kind kind() const { return allocation ? allocation->kind : Kind::kPageable; }
  bool isHostVisible() const { return !allocation || allocation->isHostVisible(); }
  // Addresses can only be compared within one space.
  uintptr_t addressSpace() const {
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
  std::shared_ptr<Device> device;          // Null for a JavaScript buffer and for scratch.
  uint64_t pitch = 0;                      // Of pitched memory, else 0.
  uint64_t height = 0;
  bool disposed = false;
  bool fresh = false;  // A result whose pages are untouched and that nobody can see yet.
};

}  // namespace m3d
