// What is the same on every system. The system calls are in posix/ and windows/.
#include "platform/file.h"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/arithmetic.h"
#include "base/error.h"

namespace m3d {
namespace {

// macOS refuses a call for 2 GiB, and Windows has 32 bits for the count.
constexpr uint64_t kMostBytesPerCall = 1024 * kMiB;

// What the calls on a file can fail with.
const char* nameOf(int number) {
#define M3D_NAME(name) \
  if (number == (name)) return #name
  M3D_NAME(EACCES);
  M3D_NAME(EAGAIN);
  M3D_NAME(EBADF);
  M3D_NAME(EFAULT);
  M3D_NAME(EFBIG);
  M3D_NAME(EINVAL);
  M3D_NAME(EISDIR);
  M3D_NAME(EMFILE);
  M3D_NAME(ENOMEM);
  M3D_NAME(ENOSPC);
  M3D_NAME(EPERM);
  M3D_NAME(EROFS);
  M3D_NAME(ETIMEDOUT);
#ifndef _WIN32
  M3D_NAME(EDQUOT);
  M3D_NAME(ESTALE);
#endif
#undef M3D_NAME
  return "EIO";
}

[[noreturn]] void failFor(const std::string& path, const char* code, const char* field,
                          const auto&... message) {
  throw Error{code, field, concat(message...), false, -1, path};
}

}  // namespace

File::File(int descriptor, std::string name, bool writable)
    : path(std::move(name)), isWritable(writable) {
  const std::optional<Status> status = adopt(descriptor);
  if (!status) {
    failFor(path, kInvalidFile, "path", path,
            " is a pipe, socket or device, not a regular file; pass its bytes to ",
            "createWriteStream()");
  }
  size_ = status->size;
  // Two files that collide are only ordered with each other.
  constexpr uint64_t kGolden = 0x9e3779b97f4a7c15;
  identity_ = (status->device * kGolden + status->inode) | uint64_t{1} << 63;
}

void File::read(uint64_t offset, uint64_t address, uint64_t bytes) const {
  for (uint64_t done = 0; done < bytes;) {
    const uint64_t count = readSome(offset + done, reinterpret_cast<void*>(address + done),
                                    std::min(bytes - done, kMostBytesPerCall));
    if (count == 0) {
      failFor(path, kInvalidFile, "", path, " has shrunk: it had ", size_,
              " bytes when it was opened, and now ends before byte ", offset + done);
    }
    done += count;
  }
}

void File::write(uint64_t offset, uint64_t address, uint64_t bytes) const {
  for (uint64_t done = 0; done < bytes;) {
    const uint64_t count = writeSome(offset + done, reinterpret_cast<void*>(address + done),
                                     std::min(bytes - done, kMostBytesPerCall));
    if (count == 0) failWith(ENOSPC, "write");
    done += count;
  }
}

void File::failWith(int number, const char* action) const {
  failFor(path, nameOf(number), "", "cannot ", action, " ", path, ": ",
          std::generic_category().message(number));
}

}  // namespace m3d
