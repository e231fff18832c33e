// An allocator for what every call creates and drops. It halves the cost of a small copy, and
// spares a large batch the page faults of memory that malloc has just given back to the system.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

namespace m3d {

void* takeBlock(size_t bytes);
void returnBlock(void* block, size_t bytes);

template <class T>
struct Recycling {
  using value_type = T;

  Recycling() = default;
  template <class Other>
  Recycling(const Recycling<Other>&) {}

  T* allocate(size_t count) { return static_cast<T*>(takeBlock(count * sizeof(T))); }
  void deallocate(T* block, size_t count) { returnBlock(block, count * sizeof(T)); }
  bool operator==(const Recycling&) const = default;
};

template <class T>
using Vector = std::vector<T, Recycling<T>>;

template <class T, class... Arguments>
std::shared_ptr<T> makeRecycled(Arguments&&... arguments) {
  return std::allocate_shared<T>(Recycling<T>(), std::forward<Arguments>(arguments)...);
}

}  // namespace m3d
