// An open regular file. Any thread may use it, and each call may block for long.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace m3d {

// Every call throws an Error with the system's code and the path.
class File {
 public:
  // Takes a descriptor of its own for the same file. `path` is only for messages.
  File(int descriptor, std::string path, bool isWritable);
  File(const File&) = delete;
  ~File();

  uint64_t size() const { return size_; }  // When it was opened.
  // The same for all that name one file, and unlike any address.
  uint64_t identity() const { return identity_; }

  void read(uint64_t offset, uint64_t address, uint64_t bytes) const;
  void write(uint64_t offset, uint64_t address, uint64_t bytes) const;
  // Returns once the written bytes are on the disk.
  void sync() const;

  const std::string path;
  const bool isWritable;

 private:
  struct Status {
    uint64_t size;
    uint64_t device;
    uint64_t inode;
  };

  // Sets `descriptor_`, or returns nothing if the file is not a regular one.
  std::optional<Status> adopt(int descriptor);
  // Each returns how many bytes it has moved.
  uint64_t readSome(uint64_t offset, void* to, uint64_t bytes) const;
  uint64_t writeSome(uint64_t offset, const void* from, uint64_t bytes) const;
  [[noreturn]] void failWith(int number, const char* action) const;

#ifdef _WIN32
  void* descriptor_ = nullptr;
#else
  int descriptor_ = -1;
#endif
  uint64_t size_ = 0;
  uint64_t identity_ = 0;
};

}  // namespace m3d
