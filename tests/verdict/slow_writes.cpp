// Preloading this makes pwrite and pwritev move about a megabyte a second, as on an overloaded file
// system.
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
extern "C" ssize_t pwrite(int file, const void* bytes, std::size_t size, off_t offset) {
  constexpr ssize_t most = 10'000;
  const auto total = static_cast<ssize_t>(size);
  for (ssize_t done = 0; done < total; usleep(10'000)) {
    const long written = syscall(SYS_pwrite64, file, static_cast<const char*>(bytes) + done,
                                 std::min(total - done, most), offset + done);
    if (written < 0) return written;
    done += written;
  }
  return total;
}

extern "C" ssize_t pwritev(int file, const iovec* blocks, int count, off_t offset) {
  ssize_t total = 0;
  for (const iovec* block = blocks; block != blocks + count; ++block) {
    const ssize_t written = pwrite(file, block->iov_base, block->iov_len, offset + total);
    if (written < 0) return written;
    total += written;
  }
  return total;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
