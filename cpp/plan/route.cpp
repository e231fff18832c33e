#include "plan/route.h"

#include <algorithm>

namespace m3d {
namespace {

constexpr uint64_t kMaxPitch = INT32_MAX;  // CU_DEVICE_ATTRIBUTE_MAX_PITCH
constexpr uint64_t kLineBytes = 64;

bool hasArray(const Copy& copy) {
  return copy.is(kSrc, Kind::kArray) || copy.is(kDst, Kind::kArray);
}

// The row width from which the copy engine is quicker over the link than a kernel.
uint64_t directRowBytes(const Copy& copy, bool dense) {
  // A kernel cannot realign the rows of an array, and cuts them into single bytes or pairs.
  if (hasArray(copy) && copy.layout.alignment() < 4) return tuning::directRowBytes() / 2;
  const bool ragged = dense && copy.layout.run % kernel::kPackedLineBytes != 0;
  return ragged ? tuning::directRaggedRowBytes() : tuning::directRowBytes();
}

struct Reasoned {
  Route route;
  const char* reason;
};

Reasoned overLink(const Copy& copy, Side pinned, bool deviceOnly) {
  const Layout& layout = copy.layout;
  if (!deviceOnly && layout.rowBytes(pinned) > layout.run &&
      layout.bytes() >= tuning::narrowedPinnedBytes()) {
    return {Route::kStaged, "host threads convert, so that the narrower dtype crosses the link"};
  }
  const bool pitched = asPitched(copy).has_value();
  const uint64_t row = layout.alone(pinned).run;
  // On many such rows a kernel is about as quick as the copy engine, or twice as quick.
  const bool isWholeLines = (row | layout.address[pinned]) % kLineBytes == 0;
  const bool halfWide = layout.run >= tuning::directRowBytes() / 2;
  if (pitched &&
      layout.rows() <= (halfWide ? tuning::directHalfWideRows() : tuning::directRows())) {
    return {Route::kDirect, "the copy engine is quickest on few rows"};
  }
  if (pitched && layout.run >= directRowBytes(copy, row == layout.bytes())) {
    return {Route::kDirect, "the copy engine is quickest on wide rows"};
  }
  if (row < tuning::thinPinnedRowBytes()) {
    if (!deviceOnly && layout.bytes() / row >= tuning::thinPinnedRows()) {
      return {Route::kStaged, "host threads gather thin rows faster than the link can"};
    }
  } else if (pitched && row == layout.run && !isWholeLines) {
    return {Route::kDirect, "each row crosses the link by itself, whoever moves it"};
  }
  if (layout.converts()) return {Route::kKernel, "a kernel converts as it crosses the link"};
  return {Route::kKernel, "the copy engine is slow on thin, ragged or strided rows"};
}

bool reaches(const Backend* backend, const Memory* memory) {
  return memory == nullptr || (memory->allocation && memory->allocation->backend.get() == backend);
}

bool isOnHost(const Backend* backend, const Copy& copy, Side side) {
  return copy.memory[side] == nullptr || !reaches(backend, copy.memory[side]) ||
         copy.isPinned(side);
}

// For a copy that needs no other backend than the router's.
Reasoned chooseOn(const Router& router, const Copy& copy, bool batched) {
  const auto& [backend, deviceOnly, forced] = router;
  const std::array onHost{isOnHost(backend, copy, kSrc), isOnHost(backend, copy, kDst)};
  const bool allOnHost = onHost[kSrc] && onHost[kDst];
  const bool crossesLink = !allOnHost && !copy.isFill() && (onHost[kSrc] || onHost[kDst]);
  const bool reachable = reaches(backend, copy.memory[kSrc]) && reaches(backend, copy.memory[kDst]);

  if (forced) {
    const bool hostAllowed = !reachable || !deviceOnly;
    const std::array eligible{reachable && asPitched(copy), reachable, crossesLink && hostAllowed,
                              allOnHost && hostAllowed};
    if (eligible[static_cast<int>(*forced)]) return {*forced, "this route is forced"};
  }
  if (allOnHost && !(reachable && deviceOnly)) {
    return {Route::kHost, "the host can reach both sides"};
  }
  if (copy.usesFiles()) {
    return {Route::kStaged, "a file goes through pinned slots, on many threads"};
  }
  if (!reachable) {
    return {Route::kStaged, "pageable memory goes through pinned slots, on many threads"};
  }
  if (batched &&
      copy.layout.bytes() <= (crossesLink ? tuning::mergedBytes() : tuning::batchedBytes())) {
    return {Route::kKernel, "many boxes share one launch"};
  }
  if (crossesLink) return overLink(copy, onHost[kSrc] ? kSrc : kDst, deviceOnly);
  if (hasArray(copy) && copy.layout.alignment() < 4 &&
      copy.layout.run >= tuning::directRowBytes() && asPitched(copy)) {
    return {Route::kDirect,
            "a kernel would move these misaligned array rows a byte or two at a time"};
  }
  return {Route::kKernel, "a kernel moves device memory at full rate, whatever the strides"};
}

}  // namespace

std::optional<PitchedCopy> asPitched(const Copy& copy) {
  const Layout& layout = copy.layout;
  if (copy.isFill() || layout.converts() || layout.rank > 2) return std::nullopt;
  // Between arrays, the driver wants elements of one size.
  if (copy.is(kSrc, Kind::kArray) && copy.is(kDst, Kind::kArray)) {
    return std::nullopt;
  }

  PitchedCopy pitched{{layout.run, 1, 1}, {}};
  int firstDimension = 1;
  for (const Side side : kSides) {
    if (!copy.is(side, Kind::kArray)) continue;
    const uint64_t element = copy.memory[side]->allocation->array.elementBytes();
    if ((layout.run | layout.address[side]) % element != 0) return std::nullopt;
    const auto strides = copy.memory[side]->arrayStrides();
    if (layout.rank == 1 && uint64_t(layout.axes[0].stride[side]) == strides[2]) firstDimension = 2;
    for (int a = 0; a < layout.rank; ++a) {
      if (uint64_t(layout.axes[a].stride[side]) != strides[firstDimension + a]) return std::nullopt;
    }
  }
  for (int a = 0; a < layout.rank; ++a) pitched.extent[firstDimension + a] = layout.axes[a].size;

  for (const Side side : kSides) {
    PitchedCopy::End& end = pitched.ends[side];
    end = {copy.memory[side]->allocation.get(), layout.address[side], layout.run,
           pitched.extent[1]};
    if (copy.is(side, Kind::kArray) || layout.rank == 0) continue;
    end.pitch = layout.axes[0].stride[side];
    if (end.pitch < layout.run || end.pitch > kMaxPitch) return std::nullopt;
    if (layout.rank < 2) continue;
    const uint64_t slice = layout.axes[1].stride[side];
    end.height = slice / end.pitch;
    if (slice > kMaxPitch || slice % end.pitch != 0 || end.height < pitched.extent[1]) {
      return std::nullopt;
    }
  }
  return pitched;
}

Choice Router::choose(const Copy& copy, bool batched) const {
  const auto neededBy = [&](const Memory* memory) -> const Backend* {
    if (memory == nullptr || memory->isHostVisible()) return nullptr;
    return reaches(backend, memory) ? backend : memory->backend;
  };
  const auto [src, dst] = Movers{neededBy(copy.memory[kSrc]), neededBy(copy.memory[kDst])};
  if (src != nullptr && dst != nullptr && src != dst) {
    return {Route::kStaged, "between two devices, bytes pass through the host", {src, dst}};
  }
  const Backend* mover = src != nullptr ? src : dst != nullptr ? dst : backend;
  const auto [route, reason] =
      chooseOn({mover, deviceOnly && mover == backend, forced}, copy, batched);
  Movers movers{mover, mover};
  if (route == Route::kHost) movers = {};
  if (route == Route::kStaged) movers[isOnHost(mover, copy, kSrc) ? kSrc : kDst] = nullptr;
  return {route, reason, movers};
}

}  // namespace m3d
