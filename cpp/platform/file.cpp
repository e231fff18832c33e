#include "platform/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/error.h"

namespace m3d {
namespace {

// What the calls in this file can fail with.
const char* nameOf(int number) {
#define M3D_NAME(name) \
  if (number == (name)) return #name;
  M3D_NAME(EACCES)
  M3D_NAME(EAGAIN)
  M3D_NAME(EBADF)
  M3D_NAME(EDQUOT)
  M3D_NAME(EFAULT)
  M3D_NAME(EFBIG) M3D_NAME(EINVAL) M3D_NAME(EISDIR) M3D_NAME(EMFILE) M3D_NAME(ENOMEM)
      M3D_NAME(ENOSPC) M3D_NAME(EPERM) M3D_NAME(EROFS) M3D_NAME(ESTALE) M3D_NAME(ETIMEDOUT)
#undef M3D_NAME
          return "EIO";
}

}  // namespace

File::File(int descriptor, std::string name, bool writable)
    : path(std::move(name)), isWritable(writable) {
  struct stat status {};
  if (fstat(descriptor, &status) != 0) failWith(errno, "open");
  if (S_ISDIR(status.st_mode)) failWith(EISDIR, "open");
  if (!S_ISREG(status.st_mode)) {
    throw Error{kInvalidFile,
                "path",
                concat(path, " is a pipe, socket or device, not a regular file; pass its bytes to ",
                       "createWriteStream()"),
                false,
                -1,
                path};
  }
  size_ = status.st_size;
  // Two files that collide are only ordered with each other.
  constexpr uint64_t kGolden = 0x9e3779b97f4a7c15;
  identity_ = (uint64_t(status.st_dev) * kGolden + status.st_ino) | uint64_t{1} << 63;
  descriptor_ = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  if (descriptor_ < 0) failWith(errno, "open");
#ifdef POSIX_FADV_RANDOM
  // Each read names all that is wanted. Reading ahead would fetch what lies between a box's slices.
  posix_fadvise(descriptor_, 0, 0, POSIX_FADV_RANDOM);
#endif
}

File::~File() { close(descriptor_); }

void File::read(uint64_t offset, uint64_t address, uint64_t bytes) const {
  for (uint64_t done = 0; done < bytes;) {
    const ssize_t count = pread(descriptor_, reinterpret_cast<void*>(address + done), bytes - done,
                                static_cast<off_t>(offset + done));
    if (count < 0 && errno != EINTR) failWith(errno, "read");
    if (count > 0) done += count;
    if (count != 0) continue;
    throw Error{kInvalidFile,
                "",
                concat(path, " has shrunk: it had ", size_, " bytes when it was opened, and now ",
                       "ends before byte ", offset + done),
                false,
                -1,
                path};
  }
}

void File::write(uint64_t offset, uint64_t address, uint64_t bytes) const {
  for (uint64_t done = 0; done < bytes;) {
    const ssize_t count = pwrite(descriptor_, reinterpret_cast<void*>(address + done), bytes - done,
                                 static_cast<off_t>(offset + done));
    if (count == 0) failWith(ENOSPC, "write");
    if (count < 0 && errno != EINTR) failWith(errno, "write");
    if (count > 0) done += count;
  }
}

void File::sync() const {
  if (fsync(descriptor_) != 0) failWith(errno, "sync");
}

void File::failWith(int number, const char* action) const {
  throw Error{nameOf(number),
              "",
              concat("cannot ", action, " ", path, ": ", std::generic_category().message(number)),
              false,
              -1,
              path};
}

}  // namespace m3d
