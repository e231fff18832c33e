#include "node/message.h"

#include <bit>

namespace m3d {
namespace {

enum Tag : uint8_t { kDescriptor, kViews, kFill, kMoved, kSwapped, kDerived };
enum ConversionTag : uint8_t { kNoConversion, kNewConversion, kLastConversion };
constexpr int64_t kSubarray = 0;  // No resource has this number.

constexpr std::array<std::array<const char*, 3>, 2> kOperandFields{
    {{"srcHost", "srcDevice", "srcArray"}, {"dstHost", "dstDevice", "dstArray"}}};

}  // namespace

Message::Message(const Call& call)
    : call_(call),
      numbers_(call.numbers(0)),
      count_(nextCount()),
      streamId_(nextCount()),
      flags_(nextCount()) {}

inline double Message::nextNumber() {
  if (at_ == numbers_.size()) fail(kInvalidArgument, "", "the message is cut short");
  return numbers_[at_++];
}

std::shared_ptr<Batch> Message::readBatch() {
  batch_->copies.reserve(std::min<uint64_t>(count_, numbers_.size()));
  batch_->memories.reserve(2);
  for (uint64_t index = 0; index < count_; ++index) {
    try {
      readRecord(batch_->copies);
    } catch (Error& error) {
      if (has(kBatch)) error.index = static_cast<int64_t>(index);
      throw;
    }
  }
  // The planner must know which buffers a thread may touch while it waits for a disk.
  for (const auto& memory : batch_->memories) {
    if (usesFiles_ && isBorrowed(memory.get())) memory->hold();
  }
  return batch_;
}

void Message::checkOneView() {
  next();
  readShape(views_);
  readView(views_, kSrc, "data");
  checkView(views_, kSrc, "shape");
}

void Message::readRecord(Vector<Copy>& copies) {
  const int64_t tag = next();
  if (tag == kDescriptor) {
    firstPart_.reset();
    if (const Copy copy = readDescriptor(); copy.layout.run > 0) copies.push_back(copy);
    return;
  }
  if (tag == kMoved && firstPart_) {
    const int64_t dstOffset = next();
    const int64_t srcOffset = next();
    // An empty copy has no part, wherever it is moved.
    if (*firstPart_ == copies.size()) return;
    return addMovedCopy(views_, copies[*firstPart_], {srcOffset, dstOffset}, copies);
  }
  firstPart_.reset();
  readShape(views_);
  views_.swapBytes =
      tag >= kSwapped ? std::bit_floor(std::min(nextCount(), views_.elementBytes)) : 0;
  readView(views_, kDst, "dst");
  if (tag == kFill) return addViewFill(views_, readElement(), copies);
  readView(views_, kSrc, "src");
  if (tag == kDerived) return readDerivation(copies);
  firstPart_ = copies.size();
  addViewCopy(views_, copies);
}

void Message::readDerivation(Vector<Copy>& copies) {
  views_.conversion = readConversion();
  if (views_.conversion != nullptr) {
    views_.elementBytes = views_.conversion->width(kDst);
    views_.swapBytes = 0;
    views_.channels.axis = static_cast<int>(std::clamp<int64_t>(next(), -1, views_.rank - 1));
    views_.channels.first = next();
    views_.channels.step = next();
  }
  const int64_t mode = next();
  if (mode < 0) return addViewCopy(views_, copies);
  Padding padding{static_cast<Padding::Mode>(std::min(mode, int64_t(Padding::Mode::kWrap)))};
  for (int a = 0; a < views_.rank; ++a) padding.axes[a] = {nextCount(), next(), next()};
  padding.precedesConversion = next() != 0;
  padding.value = readElement();
  addPaddedCopy(views_, padding, copies);
}

const Conversion* Message::readConversion() {
  auto& known = batch_->conversions;
  const int64_t tag = next();
  if (tag == kNoConversion) return nullptr;
  if (tag == kLastConversion && !known.empty()) return known.back().get();
  Conversion conversion;
  for (const Side side : kSides) {
    const uint64_t dtype = std::min(nextCount(), uint64_t(kernel::Format::kFloat64));
    conversion.dtypes[side] = static_cast<kernel::Format>(dtype);
    conversion.isSwapped[side] = next() != 0;
  }
  conversion.low = {nextNumber()};
  conversion.high = {nextNumber()};
  for (uint64_t left = nextCount(); left > 0; --left) {
    conversion.channels.push_back({{nextNumber()}, {nextNumber()}});
  }
  // Copies that share a conversion can be joined, and share a shape in a launch.
  if (known.empty() || *known.back() != conversion) {
    known.push_back(makeRecycled<Conversion>(std::move(conversion)));
  }
  return known.back().get();
}

Element Message::readElement() {
  Element element{};
  for (uint64_t& word : element) {
    word = nextCount();
    word |= nextCount() << 32;
  }
  return element;
}

Copy Message::readDescriptor() {
  Descriptor descriptor;
  for (uint64_t& extent : descriptor.extent) extent = nextCount();
  for (const Side side : {kDst, kSrc}) {
    Descriptor::End& end = descriptor.ends[side];
    const uint64_t field = std::clamp<uint64_t>(nextCount(), 1, 3);
    end.field = static_cast<Descriptor::Field>(field);
    end.operand = readOperand(side, kOperandFields[side][field - 1]);
    end.unified = next() != 0;
    for (uint64_t& origin : end.origin) origin = nextCount();
    end.pitch = nextCount();
    end.height = nextCount();
  }
  return descriptorCopy(descriptor);
}

void Message::readShape(Views& views) {
  views.elementBytes = std::bit_floor(std::clamp<uint64_t>(nextCount(), 1, 16));
  views.conversion = nullptr;
  views.channels = {};
  views.rank = static_cast<int>(std::min<uint64_t>(nextCount(), kMaxViewRank));
  for (int a = 0; a < views.rank; ++a) views.shape[a] = nextCount();
}

void Message::readView(Views& views, Side side, const char* field) {
  Views::End& end = views.ends[side];
  end.operand = readOperand(side, field);
  end.offset = next();
  for (int a = 0; a < views.rank; ++a) end.stride[a] = next();
}

Operand Message::readOperand(Side side, const char* field) {
  const int64_t code = next();
  if (code != kSubarray) return resolve(code, side, field);
  const Operand whole = resolve(next(), side, field);
  const uint64_t start = std::min(nextCount(), whole.size);
  return {whole.memory, whole.address + start, std::min(nextCount(), whole.size - start)};
}

std::shared_ptr<Memory> Message::jsMemory(Napi::Value array, napi_value buffer, Range bytes,
                                          const char* field) const {
  // No JavaScript runs during a synchronous copy, so nothing can take its buffers away.
  if (has(kSync)) return makeRecycled<Memory>(bytes.begin, bytes.end - bytes.begin);
  auto memory = makeRecycled<HostBuffer>(array, bytes, field, call_.session.holder);
  // The engine would hold them later, at twice the cost and under its lock.
  if (has(kBatch)) memory->hold(buffer);
  return memory;
}

Operand Message::resolve(int64_t code, Side side, const char* field) {
  auto& [lastCode, operand] = last_[side];
  if (code == lastCode && operand.memory != nullptr) return operand;
  Resources& resources = call_.session.resources;
  std::shared_ptr<Memory> memory;
  Range bytes{};
  if (code >= 0) {
    memory = resources.get<Memory>(code, field);
    bytes = {memory->address, memory->address + memory->size};
    if (const File* file = memory->file()) {
      usesFiles_ = true;
      if (side == kDst && !file->isWritable) {
        fail(kInvalidArgument, field, field, " is in ", file->path,
             ", which is open for reading only; open it with mode: 'r+'");
      }
    }
  } else {
    const Napi::Value array =
        call_.info[1].As<Napi::Object>().Get(static_cast<uint32_t>(-code - 1));
    napi_value buffer = nullptr;
    bytes = bytesOf(array, field, &buffer);
    memory = resources.memoryAround(bytes);
    if (!memory || memory->kind() > Kind::kManaged) {
      memory = jsMemory(array, buffer, bytes, field);
      memory->fresh = side == kDst && has(kFreshResult);
      if (memory->fresh) memory->tenure = Tenure::kStable;
    }
  }
  lastCode = code;
  operand = {memory.get(), bytes.begin, bytes.end - bytes.begin};
  batch_->memories.push_back(std::move(memory));
  return operand;
}

}  // namespace m3d
