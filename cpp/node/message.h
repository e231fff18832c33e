// Reads the numbers that src-ts/submission/message.ts writes. binding.d.ts gives the format.
#pragma once

#include "copy/padding.h"
#include "node/call.h"

namespace m3d {

class Message {
 public:
  enum Flag : uint8_t { kSync = 1, kCancellable = 2, kFreshResult = 4, kBatch = 8 };

  // The call's arguments are the numbers and the list of typed arrays.
  explicit Message(const Call& call);

  bool has(Flag flag) const { return (flags_ & flag) != 0; }
  uint64_t streamId() const { return streamId_; }
  void reply(uint64_t value) const { numbers_[0] = static_cast<double>(value); }

  // Checks every copy, and leaves out the empty ones.
  std::shared_ptr<Batch> readBatch();
  void checkOneView();

 private:
  double nextNumber();
  int64_t next() { return toInteger(nextNumber()); }
  uint64_t nextCount() { return std::max<int64_t>(next(), 0); }
  void readRecord(Vector<Copy>& copies);
  Copy readDescriptor();
  void readDerivation(Vector<Copy>& copies);
  const Conversion* readConversion();
  Element readElement();
  void readShape(Views& views);
  void readView(Views& views, Side side, const char* field);
  Operand readOperand(Side side, const char* field);
  std::shared_ptr<Memory> jsMemory(Napi::Value array, napi_value buffer, Range bytes,
                                   const char* field) const;
  Operand resolve(int64_t code, Side side, const char* field);

  const Call& call_;
  std::span<double> numbers_;
  size_t at_ = 0;
  uint64_t count_;
  uint64_t streamId_;
  uint64_t flags_;
  std::shared_ptr<Batch> batch_ = makeRecycled<Batch>();
  // The copies of a batch mostly repeat their neighbours' memory.
  std::array<std::pair<int64_t, Operand>, 2> last_{};
  bool usesFiles_ = false;
  Views views_;                      // Of the last record that had any.
  std::optional<size_t> firstPart_;  // Of their copy, if a `moved` record may follow.
};

}  // namespace m3d
