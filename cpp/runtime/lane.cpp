#include "runtime/lane.h"

#include "geometry/tiling.h"

namespace m3d {

template <class Call>
auto Lane::noting(Call call) {
  try {
    return call();
  } catch (const Error& error) {
    device.noteError(error);
    throw;
  }
}

void Lane::issue(const Copy& copy, Route route) {
  noting([&] {
    if (route == Route::kDirect) return queue_->copy(asPitched(copy).value());
    if (copy.layout.bytes() <= kMaxLaunchBytes) return launch(copy, copy.layout);
    const Tiling parts(copy.layout, kMaxLaunchBytes);
    for (uint64_t index = 0; index < parts.count(); ++index) {
      Layout part = parts.tile(index);
      part.normalize(kDst);
      launch(copy, part);
    }
  });
}

void Lane::launch(const Copy& copy, const Layout& part) {
  const uint64_t channels = part.channels();
  if (channels <= kernel::kMaxChannels) {
    return queue_->launch(Launch(part, copy.kernelEnds(), copy.conversion));
  }
  for (uint64_t first = 0; first < channels; first += kernel::kMaxChannels) {
    Layout some = part;
    some.narrow(part.elements.channelAxis, first,
                std::min<uint64_t>(channels - first, kernel::kMaxChannels));
    some.normalize(kDst);
    launch(copy, some);
  }
}

void Lane::launch(const LaunchTable& table, uint64_t address) {
  noting([&] { queue_->launch(table, address); });
}

uint64_t Lane::placeTable(const LaunchTable& table, uint64_t staged) {
  constexpr uint64_t kRoomBytes = 512 * kKiB;
  if (table.rereadBytes() < tuning::rereadTableBytes() || table.bytes() > kRoomBytes) return staged;
  try {
    if (!table_) table_.emplace(device.backend->allocate(Kind::kDevice, kRoomBytes));
  } catch (const Error& error) {
    device.noteError(error);
    return staged;  // The copy only saves time.
  }
  issue({{{staged, table_->address}, table.bytes()}, {&device.staging.memory(), &*table_}},
        Route::kKernel);
  return table_->address;
}

void Lane::zero(uint64_t address, uint64_t bytes) {
  noting([&] { queue_->zero(address, bytes); });
}

void Lane::record(Fence& fence) {
  noting([&] { queue_->record(fence); });
}

void Lane::wait(Fence& fence) {
  noting([&] { queue_->wait(fence); });
}

std::shared_ptr<Fence> Lane::fence() {
  if (spareFences_.empty()) {
    spareFences_.push_back(noting([&] { return device.backend->createFence(Fence::Use::kOrder); }));
  }
  record(*spareFences_.back());
  std::shared_ptr<Fence> recorded = std::move(spareFences_.back());
  spareFences_.pop_back();
  return recorded;
}

bool Lane::hasPassed(std::shared_ptr<Fence>& fence) {
  if (fence && noting([&] { return fence->done(); })) spareFences_.push_back(std::move(fence));
  return !fence;
}

void Lane::finish() {
  noting([&] { queue_->finish(); });
}

void Lane::drain() noexcept {
  try {
    if (queue_) queue_->finish();
  } catch (const Error& error) {
    device.noteError(error);  // Then nothing is running any more.
  }
}

}  // namespace m3d
