#include "copy/padding.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "host/convert.h"

namespace m3d {
namespace {

using Mode = Padding::Mode;

// Indices `first` to `first + length - 1` of the box, and again every `period` from there.
struct Segment {
  int64_t first;
  int64_t length;
  int64_t source;
  int64_t sourceStep;
  bool isInside;
  int64_t repeats = 1;
  int64_t period = 0;
};

class PaddedAxis {
 public:
  PaddedAxis(const Padding::Along& along, Mode mode)
      : size_(static_cast<int64_t>(along.sourceSize)),
        origin_(along.origin),
        step_(along.step == 0 ? 1 : along.step),
        mode_(mode) {
    if (size_ < 2 || mode <= Mode::kEdge) return;
    period_ = mode == Mode::kWrap ? size_ : mode == Mode::kReflect ? 2 * size_ - 2 : 2 * size_;
  }

  Vector<Segment> segments(int64_t length, bool mayRepeat) const {
    Vector<Segment> found;
    const int64_t period = period_ / std::gcd(period_, step_);
    const int64_t repeats = mayRepeat && period > 0 && length >= 2 * period ? length / period : 0;
    if (repeats > 0) cut(0, period, found);
    for (Segment& segment : found) {
      segment.repeats = repeats;
      segment.period = period;
    }
    cut(repeats * period, length, found);
    return found;
  }

 private:
  void cut(int64_t first, int64_t end, Vector<Segment>& found) const {
    for (; first < end; first += found.back().length) {
      checkCopyCount(found.size());
      found.push_back(segmentFrom(first));
      found.back().length = std::min(found.back().length, end - first);
    }
  }

  Segment segmentFrom(int64_t first) const {
    constexpr int64_t kEndless = INT64_MAX / 4;
    int64_t at = origin_ + first * step_;
    if (period_ > 0) at = (at % period_ + period_) % period_;
    const auto within = [&](int64_t begin, int64_t end, int64_t source, int64_t direction) {
      const int64_t length = 1 + (step_ > 0 ? end - 1 - at : begin - at) / step_;
      return Segment{first, length, source, length > 1 ? direction * step_ : 0, direction > 0};
    };
    if (at < 0) return within(-kEndless, 0, 0, 0);
    if (at < size_) return within(0, size_, at, 1);
    if (period_ == 0) return within(size_, kEndless, size_ - 1, 0);
    return within(size_, period_, period_ - at - (mode_ == Mode::kSymmetric ? 1 : 0), -1);
  }

  const int64_t size_;
  const int64_t origin_;
  const int64_t step_;
  const Mode mode_;
  int64_t period_ = 0;  // Along the source; 0 if the padding has none.
};

bool copiesOntoItself(const Copy& copy) {
  const Layout& layout = copy.layout;
  const auto isSame = [](const Axis& axis) { return axis.stride[kSrc] == axis.stride[kDst]; };
  return !copy.isFill() && !layout.converts() && layout.address[kSrc] == layout.address[kDst] &&
         copy.memory[kSrc]->addressSpace() == copy.memory[kDst]->addressSpace() &&
         std::all_of(layout.axes.begin(), layout.axes.begin() + layout.rank, isSame);
}

class Lowering {
 public:
  Lowering(const Views& box, const Padding& padding, Vector<Copy>& copies)
      : box_(box), padding_(padding), copies_(copies) {
    int spareAxes = kMaxViewRank - box.rank;
    for (int a = 0; a < box.rank; ++a) {
      // A layout has one channel axis, so channels that follow the box cannot repeat.
      const bool mayRepeat =
          spareAxes > 0 && !(a == box.channels.axis && padding.precedesConversion);
      segments_[a] = PaddedAxis(padding.axes[a], padding.mode)
                         .segments(static_cast<int64_t>(box.shape[a]), mayRepeat);
      if (segments_[a].front().repeats > 1) --spareAxes;
    }
  }

  // `part` has been narrowed to one segment along each axis before `axis`.
  void add(const Views& part, int axis) {
    if (axis == box_.rank) return addCopy(part);
    for (const Segment& segment : segments_[axis]) {
      const Views narrowed = narrow(part, axis, segment);
      const bool isFill = padding_.mode == Mode::kConstant && !segment.isInside;
      isFill ? addFill(narrowed) : add(narrowed, axis + 1);
    }
  }

 private:
  Views narrow(Views part, int axis, const Segment& segment) const {
    auto& [src, dst] = part.ends;
    part.shape[axis] = segment.length;
    dst.offset += segment.first * dst.stride[axis];
    src.offset += segment.source * src.stride[axis];
    src.stride[axis] *= segment.sourceStep;
    if (segment.repeats > 1) {
      part.shape[part.rank] = segment.repeats;
      dst.stride[part.rank] = segment.period * dst.stride[axis];
      src.stride[part.rank++] = 0;
    }
    if (axis != part.channels.axis) return part;
    part.channels.first +=
        (padding_.precedesConversion ? segment.first : segment.source) * part.channels.step;
    if (!padding_.precedesConversion) part.channels.step *= segment.sourceStep;
    return part;
  }

  void addCopy(const Views& part) {
    checkCopyCount(copies_.size());
    addViewCopy(part, copies_);
    // The inside of a halo exchange stays where it is.
    if (copies_.back().parts == 1 && copiesOntoItself(copies_.back())) copies_.pop_back();
  }

  void addFill(Views part) {
    const Conversion* conversion = std::exchange(part.conversion, nullptr);
    if (conversion == nullptr || !padding_.precedesConversion) {
      return addViewFill(part, padding_.value, copies_);
    }
    const auto [axis, first, step] = part.channels;
    if (axis < 0) return addViewFill(part, converted(*conversion, first), copies_);
    // One fill for each run of channels that give the same value.
    const auto channels = static_cast<int64_t>(part.shape[axis]);
    for (int64_t begin = 0, end = 0; begin < channels; begin = end) {
      const Element value = converted(*conversion, first + begin * step);
      while (++end < channels && converted(*conversion, first + end * step) == value) {
      }
      checkCopyCount(copies_.size());
      part.shape[axis] = end - begin;
      addViewFill(part, value, copies_);
      part.ends[kDst].offset += (end - begin) * part.ends[kDst].stride[axis];
    }
  }

  Element converted(const Conversion& conversion, int64_t channel) const {
    Element value{};
    Layout one{{reinterpret_cast<uint64_t>(&padding_.value), reinterpret_cast<uint64_t>(&value)}};
    one.elements = {{conversion.width(kSrc), conversion.width(kDst)}, -1, int32_t(channel)};
    one.run = std::ranges::min(one.elements.width);
    host::convert(one, conversion, Store::kCached);
    return value;
  }

  const Views& box_;
  const Padding& padding_;
  Vector<Copy>& copies_;
  std::array<Vector<Segment>, kMaxViewRank> segments_;
};

}  // namespace

void addPaddedCopy(const Views& views, const Padding& padding, Vector<Copy>& copies) {
  if (views.isEmpty()) return;
  // Each part is checked too, but elements of two parts could alias each other.
  checkDestination(views);
  const size_t first = copies.size();
  Lowering(views, padding, copies).add(views, 0);
  const auto parts = std::span(copies).subspan(first);
  // Otherwise they are free to share launches with their neighbours in a batch.
  if (parts.size() > 1 && hullsMeet(parts)) parts.front().parts = parts.size();
}

}  // namespace m3d
