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
  if (hasArray(copy) && copy.layout.alignment() < 4) return tuning::kDirectRowBytes / 2;
  const bool ragged = dense && copy.layout.run % kernel::kPackedLineBytes != 0;
  return ragged ? tuning::kDirectRaggedRowBytes : tuning::kDirectRowBytes;
}

Choice overLink(const Copy& copy, Side pinned, bool deviceOnly) {
  const Layout& layout = copy.layout;
  const bool pitched = asPitched(copy).has_value();
  const uint64_t row = layout.alone(pinned).run;
  // A kernel is as good as the copy engine on many such rows, and quicker to start on them.
  const bool scattersLines =
      pinned == kDst && row < layout.bytes() && (row | layout.address[kDst]) % kLineBytes == 0;
  const bool halfWide = layout.run >= tuning::kDirectRowBytes / 2 && !scattersLines;
  if (pitched && layout.rows() <= (halfWide ? tuning::kDirectHalfWideRows : tuning::kDirectRows)) {
    return {Route::kDirect, "the copy engine is quickest on few rows"};
  }
  if (pitched && layout.run >= directRowBytes(copy, row == layout.bytes())) {
    return {Route::kDirect, "the copy engine is quickest on wide rows"};
  }
  if (row < tuning::kThinPinnedRowBytes) {
    if (!deviceOnly && layout.bytes() / row >= tuning::kThinPinnedRows) {
      return {Route::kStaged, "host threads gather thin rows faster than the link can", pinned};
    }
  } else if (pitched && row == layout.run && !scattersLines) {
    return {Route::kDirect, "each row crosses the link by itself, whoever moves it"};
  }
  return {Route::kKernel, "the copy engine is slow on thin, ragged or strided rows"};
}

}  // namespace

std::optional<PitchedCopy> asPitched(const Copy& copy) {
  const Layout& layout = copy.layout;
  if (copy.isFill() || layout.rank > 2) return std::nullopt;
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
  const auto onHost = [&](Side side) {
    return copy.memory[side] == nullptr || !reaches(copy.memory[side]) || copy.isPinned(side);
  };
  const bool allOnHost = onHost(kSrc) && onHost(kDst);
  const bool crossesLink = !allOnHost && !copy.isFill() && (onHost(kSrc) || onHost(kDst));
  const bool reachable = reaches(copy.memory[kSrc]) && reaches(copy.memory[kDst]);
  const Side hostSide = onHost(kSrc) ? kSrc : kDst;

  if (forced) {
    const bool hostAllowed = !reachable || !deviceOnly;
    const std::array eligible{reachable && asPitched(copy), reachable, crossesLink && hostAllowed,
                              allOnHost && hostAllowed};
    if (eligible[static_cast<int>(*forced)]) return {*forced, "this route is forced", hostSide};
  }
  if (allOnHost && !(reachable && deviceOnly)) {
    return {Route::kHost, "the host can reach both sides"};
  }
  if (!reachable) {
    return {Route::kStaged, "pageable memory goes through pinned slots, on many threads", hostSide};
  }
  if (batched &&
      copy.layout.bytes() <= (crossesLink ? tuning::kMergedBytes : tuning::kBatchedBytes)) {
    return {Route::kKernel, "many boxes share one launch"};
  }
  if (crossesLink) return overLink(copy, hostSide, deviceOnly);
  if (hasArray(copy) && copy.layout.alignment() < 4 && copy.layout.run >= tuning::kDirectRowBytes &&
      asPitched(copy)) {
    return {Route::kDirect,
            "a kernel would move these misaligned array rows a byte or two at a time"};
  }
  return {Route::kKernel, "a kernel moves device memory at full rate, whatever the strides"};
}

}  // namespace m3d
