#include "platform/threads.h"

namespace m3d {

std::thread tryStartThread(const char* name, std::function<void()> body) {
  try {
    std::thread thread(std::move(body));
    nameThread(thread, name);
    return thread;
  } catch (const std::exception&) {
    return {};
  }
}

void SpinWait::operator()() {
  // The system may have put this thread on the core of the one that it is waiting for.
  if (++spins_ % 128 == 0) return std::this_thread::yield();
#ifdef __x86_64__
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

void SpinningMutex::lock() {
  if (mutex_.try_lock()) return;
  ++waiting_;
  SpinWait spin;
  while (!spin.isLong() && !mutex_.try_lock()) spin();
  if (spin.isLong()) mutex_.lock();
  --waiting_;
}

void SpinningMutex::lockLast() {
  for (SpinWait spin; !spin.isLong(); spin()) {
    if (waiting_ == 0 && mutex_.try_lock()) return;
  }
  mutex_.lock();
}

}  // namespace m3d
