// Preloaded, it makes reads and writes go wrong for files in folders with certain names.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// Leaves the file "reached" beside the one at `path`, and waits for "released".
static void stall(char* path) {
  char* name = strrchr(path, '/') + 1;
  strcpy(name, "reached");
  close(open(path, O_CREAT | O_WRONLY, 0600));
  strcpy(name, "released");
  while (access(path, F_OK) != 0) usleep(1000);
}

static ssize_t failWith(int number) {
  errno = number;
  return -1;
}

// It makes the system call itself, so a sanitizer's wrapper may come before it.
static ssize_t transfer(long call, int descriptor, const void* bytes, size_t count, off_t offset) {
  static __thread unsigned calls;
  char link[32], path[4096] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  if (readlink(link, path, sizeof path - 16) < 0) return failWith(EBADF);
  if (strstr(path, "/disk-short/")) {
    if (count > 4096 && ++calls % 3 == 0) return failWith(EINTR);
    count = count / 3 + 1;
  }
  if (strstr(path, "/disk-broken/")) return failWith(EIO);
  if (strstr(path, "/disk-full/") && call == SYS_pwrite64) return failWith(ENOSPC);
  if (strstr(path, "/disk-stalled/")) stall(path);
  return syscall(call, descriptor, bytes, count, offset);
}

ssize_t pread(int descriptor, void* bytes, size_t count, off_t offset) {
  return transfer(SYS_pread64, descriptor, bytes, count, offset);
}

ssize_t pwrite(int descriptor, const void* bytes, size_t count, off_t offset) {
  return transfer(SYS_pwrite64, descriptor, bytes, count, offset);
}

__typeof__(pread) pread64 __attribute__((alias("pread")));
__typeof__(pwrite) pwrite64 __attribute__((alias("pwrite")));
