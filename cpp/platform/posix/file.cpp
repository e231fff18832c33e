#include "platform/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace m3d {

std::optional<File::Status> File::adopt(int descriptor) {
  struct stat status {};
  if (fstat(descriptor, &status) != 0) failWith(errno, "open");
  if (S_ISDIR(status.st_mode)) failWith(EISDIR, "open");
  if (!S_ISREG(status.st_mode)) return std::nullopt;
  descriptor_ = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  if (descriptor_ < 0) failWith(errno, "open");
#ifdef POSIX_FADV_RANDOM
  // Each read names all that is wanted. Reading ahead would fetch what lies between a box's slices.
  posix_fadvise(descriptor_, 0, 0, POSIX_FADV_RANDOM);
#endif
  return Status{uint64_t(status.st_size), uint64_t(status.st_dev), status.st_ino};
}

File::~File() { close(descriptor_); }

uint64_t File::readSome(uint64_t offset, void* to, uint64_t bytes) const {
  for (;;) {
    const ssize_t count = pread(descriptor_, to, bytes, static_cast<off_t>(offset));
    if (count >= 0) return count;
    if (errno != EINTR) failWith(errno, "read");
  }
}

uint64_t File::writeSome(uint64_t offset, const void* from, uint64_t bytes) const {
  for (;;) {
    const ssize_t count = pwrite(descriptor_, from, bytes, static_cast<off_t>(offset));
    if (count >= 0) return count;
    if (errno != EINTR) failWith(errno, "write");
  }
}

void File::sync() const {
  if (fsync(descriptor_) != 0) failWith(errno, "sync");
}

}  // namespace m3d
