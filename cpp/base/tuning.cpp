#include "base/tuning.h"

#include "base/error.h"

namespace m3d::tuning {
namespace {

constinit Knob* firstKnob = nullptr;

}  // namespace

Knob::Knob(std::string_view name, uint64_t standard) noexcept
    : name_(name), standard_(standard), value_(standard), next_(std::exchange(firstKnob, this)) {}

void Knob::set(std::string_view name, uint64_t value) {
  Knob* knob = firstKnob;
  while (knob != nullptr && knob->name_ != name) knob = knob->next_;
  if (knob == nullptr) fail(kInvalidArgument, name, "there is no tuning value ", name);
  knob->value_ = value;
}

void Knob::resetAll() {
  for (Knob* knob = firstKnob; knob != nullptr; knob = knob->next_) knob->value_ = knob->standard_;
}

}  // namespace m3d::tuning
