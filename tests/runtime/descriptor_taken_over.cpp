// When preloaded, this stands in for a thread that closes all descriptors and opens "data.bin" just
// as ranklap has opened a temporary file.
#include <fcntl.h>
#include <unistd.h>

#include <cstring>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int open(const char* path, int flags, ...) {
  const int opened = openat(AT_FDCWD, path, flags, 0666);
  if (opened < 0 || std::strstr(path, ".tmp") == nullptr) return opened;
  close(opened);
  return openat(AT_FDCWD, "data.bin", O_WRONLY | O_CREAT, 0666);
}
