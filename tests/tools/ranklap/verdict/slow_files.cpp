// Preloading this makes pread, pwrite and their vector forms move about a megabyte a second, as on
// an overloaded file system.
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>

namespace {

template <class Byte>
ssize_t move_slowly(long call, int file, Byte* bytes, std::size_t size, off_t offset) {
  constexpr ssize_t most = 10'000;
  const auto total = static_cast<ssize_t>(size);
  ssize_t done = 0;
  while (done < total) {
    const long moved =
        syscall(call, file, bytes + done, std::min(total - done, most), offset + done);
    if (moved < 0) return moved;
    if (moved == 0) break;
    done += moved;
    if (done < total) usleep(10'000);
  }
  return done;
}

template <class Move>
ssize_t move_blocks(Move move, int file, const iovec* blocks, int count, off_t offset) {
  ssize_t total = 0;
  for (const iovec* block = blocks; block != blocks + count; ++block) {
    const ssize_t moved = move(file, block->iov_base, block->iov_len, offset + total);
    if (moved < 0) return moved;
    total += moved;
  }
  return total;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
extern "C" ssize_t pread(int file, void* bytes, std::size_t size, off_t offset) {
  return move_slowly(SYS_pread64, file, static_cast<char*>(bytes), size, offset);
}

extern "C" ssize_t pwrite(int file, const void* bytes, std::size_t size, off_t offset) {
  return move_slowly(SYS_pwrite64, file, static_cast<const char*>(bytes), size, offset);
}

extern "C" ssize_t preadv(int file, const iovec* blocks, int count, off_t offset) {
  return move_blocks(pread, file, blocks, count, offset);
}

extern "C" ssize_t pwritev(int file, const iovec* blocks, int count, off_t offset) {
  return move_blocks(pwrite, file, blocks, count, offset);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
