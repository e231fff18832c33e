#include "support.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "base/clock.h"
#include "base/tuning.h"

namespace m3d::test {
namespace {

uint64_t seed() {
  const char* text = std::getenv("SEED");
  return text != nullptr ? std::strtoull(text, nullptr, 10) : 1;
}

void drawStrides(Random& random, Layout& layout, Side side) {
  std::array order{0, 1, 2, 3, 4};
  if (random.oneIn(2)) {
    for (int a = 1; a < layout.rank; ++a) std::swap(order[a], order[random.between(0, a)]);
  }
  uint64_t extent = layout.run;
  for (int n = 0; n < layout.rank; ++n) {
    Axis& axis = layout.axes[order[n]];
    uint64_t stride = extent + (random.oneIn(2) ? 0 : random.between(1, 9));
    if (random.oneIn(4)) stride += random.below(8 * extent);
    if (side == kSrc && random.oneIn(8)) stride = random.oneIn(2) ? 0 : random.below(extent);
    axis.stride[side] = static_cast<int64_t>(stride) * (random.oneIn(4) ? -1 : 1);
    extent = std::max(extent, stride * axis.size);
  }
}

bool place(Random& random, Layout& layout, Side side, Range room) {
  const auto [begin, end] = layout.range(side);
  if (end - begin > room.end - room.begin) return false;
  layout.address[side] += random.between(room.begin, room.end - (end - begin)) - begin;
  return true;
}

}  // namespace

Random::Random() : engine_(seed()) {}

void Random::fill(const Memory& memory) {
  for (uint64_t at = 0; at < memory.size; at += 8) {
    const uint64_t word = engine_();
    std::memcpy(reinterpret_cast<void*>(memory.address + at), &word,
                std::min<uint64_t>(8, memory.size - at));
  }
}

Layout randomLayout(Random& random, Range src, Range dst) {
  const uint64_t room = std::min(src.end - src.begin, dst.end - dst.begin);
  for (;;) {
    Layout layout{};
    layout.rank = static_cast<int>(random.between(0, kMaxRank));
    const bool isThin = layout.rank > 0 && random.oneIn(2);
    const auto longest = static_cast<uint64_t>(std::pow(room, 1.0 / (layout.rank + !isThin)));
    layout.run = isThin ? uint64_t{1} << random.below(4) : random.between(1, longest);
    for (int a = 0; a < layout.rank; ++a) layout.axes[a].size = random.between(1, longest);
    for (const Side side : kSides) drawStrides(random, layout, side);
    if (place(random, layout, kSrc, src) && place(random, layout, kDst, dst)) return layout;
  }
}

Copy randomCopy(Random& random, Memory& src, Memory& dst) {
  Layout layout = randomLayout(random, {src.address, src.address + src.size},
                               {dst.address, dst.address + dst.size});
  layout.normalize(kDst);
  return {layout, {&src, &dst}};
}

Copy wholeCopy(Memory& src, Memory& dst) {
  return {{{src.address, dst.address}, dst.size}, {&src, &dst}};
}

Moves movesOf(const std::vector<Layout>& layouts) {
  Moves moves;
  for (const Layout& layout : layouts) {
    forEachByte(layout, [&](uint64_t src, uint64_t dst) { moves.emplace_back(src, dst); });
  }
  std::sort(moves.begin(), moves.end());
  return moves;
}

ByteSet bytesOf(const Layout& layout, Side side) {
  ByteSet bytes;
  forEachByte(layout, [&](uint64_t src, uint64_t dst) { bytes.set(side == kSrc ? src : dst); });
  return bytes;
}

bool haveSameBytes(const Memory& a, const Memory& b) {
  return a.size == b.size && std::memcmp(reinterpret_cast<void*>(a.address),
                                         reinterpret_cast<void*>(b.address), a.size) == 0;
}

bool eventually(const std::function<bool()>& condition) {
  const Deadline end = Clock::now() + std::chrono::minutes(1);
  while (!condition()) {
    if (Clock::now() > end) return false;
    std::this_thread::sleep_for(Micros(50));
  }
  return true;
}

ScopedTuning::ScopedTuning(std::initializer_list<std::pair<std::string_view, uint64_t>> values) {
  for (const auto& [name, value] : values) tuning::Knob::set(name, value);
}

ScopedTuning::~ScopedTuning() { tuning::Knob::resetAll(); }

}  // namespace m3d::test
