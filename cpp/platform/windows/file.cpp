#include "platform/file.h"

#include <windows.h>

#include <cerrno>
#include <system_error>

#include "platform/library.h"

namespace m3d {
namespace {

// As an errno value.
int lastError() {
  const auto condition = std::system_category().default_error_condition(int(GetLastError()));
  return condition.category() == std::generic_category() ? condition.value() : EIO;
}

uint64_t join(DWORD high, DWORD low) { return uint64_t{high} << 32 | low; }

OVERLAPPED positionAt(uint64_t offset) {
  OVERLAPPED position{};
  position.Offset = static_cast<DWORD>(offset);
  position.OffsetHigh = static_cast<DWORD>(offset >> 32);
  return position;
}

}  // namespace

std::optional<File::Status> File::adopt(int descriptor) {
  // A descriptor belongs to Node's own C runtime, so only Node can tell its handle.
  const auto handleOf = reinterpret_cast<HANDLE (*)(int)>(findSymbol(nullptr, "uv_get_osfhandle"));
  const HANDLE theirs = handleOf(descriptor);
  if (theirs == INVALID_HANDLE_VALUE) failWith(EBADF, "open");
  if (GetFileType(theirs) != FILE_TYPE_DISK) return std::nullopt;
  BY_HANDLE_FILE_INFORMATION info{};
  if (!GetFileInformationByHandle(theirs, &info)) failWith(lastError(), "open");
  if ((info.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0) failWith(EISDIR, "open");
  const HANDLE process = GetCurrentProcess();
  if (!DuplicateHandle(process, theirs, process, &descriptor_, 0, FALSE, DUPLICATE_SAME_ACCESS)) {
    failWith(lastError(), "open");
  }
  return Status{join(info.nFileSizeHigh, info.nFileSizeLow), info.dwVolumeSerialNumber,
                join(info.nFileIndexHigh, info.nFileIndexLow)};
}

File::~File() { CloseHandle(descriptor_); }

uint64_t File::readSome(uint64_t offset, void* to, uint64_t bytes) const {
  OVERLAPPED position = positionAt(offset);
  DWORD count = 0;
  const bool read = ReadFile(descriptor_, to, static_cast<DWORD>(bytes), &count, &position);
  if (!read && GetLastError() != ERROR_HANDLE_EOF) failWith(lastError(), "read");
  return count;
}

uint64_t File::writeSome(uint64_t offset, const void* from, uint64_t bytes) const {
  OVERLAPPED position = positionAt(offset);
  DWORD count = 0;
  if (!WriteFile(descriptor_, from, static_cast<DWORD>(bytes), &count, &position)) {
    failWith(lastError(), "write");
  }
  return count;
}

// Unlike fsync, this call refuses a file that is open only for reading.
void File::sync() const {
  if (isWritable && !FlushFileBuffers(descriptor_)) failWith(lastError(), "sync");
}

}  // namespace m3d
