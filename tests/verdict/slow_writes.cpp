// Preloading this makes pwrite move about a megabyte a second, as on an overloaded file system.
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>

extern "C" ssize_t slow_pwrite(int file, const char* bytes, std::size_t size,
                               off_t offset) __asm__("pwrite");

extern "C" ssize_t slow_pwrite(int file, const char* bytes, std::size_t size, off_t offset) {
  constexpr ssize_t most = 10'000;
  const auto total = static_cast<ssize_t>(size);
  for (ssize_t done = 0; done < total; usleep(10'000)) {
    const long written =
        syscall(SYS_pwrite64, file, bytes + done, std::min(total - done, most), offset + done);
    if (written < 0) return written;
    done += written;
  }
  return total;
}
