// Random layouts, and the naive references that the tests hold the library against.
#pragma once

#include <doctest/doctest.h>

#include <bitset>
#include <functional>
#include <initializer_list>
#include <random>
#include <string_view>
#include <vector>

#include "copy/copy.h"

namespace m3d::test {

// `SEED=7 native_tests` draws other cases.
class Random {
 public:
  Random();

  // Both ends are included.
  uint64_t between(uint64_t low, uint64_t high) { return low + engine_() % (high - low + 1); }
  uint64_t below(uint64_t end) { return between(0, end - 1); }
  bool oneIn(uint64_t count) { return below(count) == 0; }
  void fill(const Memory& memory);

 private:
  std::mt19937_64 engine_;
};

// Permuted, padded and mirrored on each side, and somewhere inside that side's range. Only the
// source may hold a byte twice. It is not normalized.
Layout randomLayout(Random& random, Range src, Range dst);
Copy randomCopy(Random& random, Memory& src, Memory& dst);
Copy wholeCopy(Memory& src, Memory& dst);

template <class Visit>
void forEachByte(const Layout& layout, Visit visit) {
  for (uint64_t row = 0, rows = layout.rows(); row < rows; ++row) {
    auto [src, dst] = layout.address;
    uint64_t rest = row;
    for (int a = 0; a < layout.rank; rest /= layout.axes[a++].size) {
      src += rest % layout.axes[a].size * layout.axes[a].stride[kSrc];
      dst += rest % layout.axes[a].size * layout.axes[a].stride[kDst];
    }
    for (uint64_t byte = 0; byte < layout.run; ++byte) visit(src + byte, dst + byte);
  }
}

// The source and destination address of every byte that the layouts move, sorted.
using Moves = std::vector<std::pair<uint64_t, uint64_t>>;
Moves movesOf(const std::vector<Layout>& layouts);

// Made-up addresses, few enough for a set of them to be a bitset.
inline constexpr Range kArena{64, 2048};
using ByteSet = std::bitset<kArena.end>;
ByteSet bytesOf(const Layout& layout, Side side);

bool haveSameBytes(const Memory& a, const Memory& b);

// Waits for another thread. It gives up only so that a hang fails the test.
bool eventually(const std::function<bool()>& condition);

class ScopedTuning {
 public:
  ScopedTuning(std::initializer_list<std::pair<std::string_view, uint64_t>> values);
  ScopedTuning(const ScopedTuning&) = delete;
  ~ScopedTuning();
};

}  // namespace m3d::test
