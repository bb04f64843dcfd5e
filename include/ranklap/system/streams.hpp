// Writes to the program's stdout and stderr. Their descriptors belong to the program, so they may
// have been closed, or lead to a pipe that nobody reads.
#pragma once

#include <sys/sysmacros.h>

#include <array>
#include <atomic>
#include <climits>
#include <cstdio>
#include <string_view>

#include <ranklap/system/descriptors.hpp>

namespace ranklap::detail {

// Returns whether the process was started with this stream. If it was not, the first file that the
// program opens gets the stream's number. A descriptor that closes on exec cannot have been
// inherited, which reveals such a file even to a plugin that is loaded later.
inline bool was_open_at_start_up(int stream) noexcept {
  static const bool has_stdout = ::fcntl(STDOUT_FILENO, F_GETFD) == 0;
  static const bool has_stderr = ::fcntl(STDERR_FILENO, F_GETFD) == 0;
  return stream == STDOUT_FILENO ? has_stdout : has_stderr;
}

// With this priority it runs before the program's static constructors, which may open files.
[[gnu::constructor(101)]] static void check_streams_at_start_up() noexcept {
  const int error = errno;
  was_open_at_start_up(STDERR_FILENO);
  errno = error;
}

// Writes to a pipe, socket or terminal, and gives up if no room appears in it for `longest_wait`.
inline Errno write_unless_stalled(int stream, const struct stat& status, std::string_view data,
                                  Nanoseconds longest_wait) {
  // O_NONBLOCK on the stream itself would also apply to the program's writes. A pipe or a terminal
  // can be opened a second time, unless it belongs to another user. Opening the master side of a
  // pseudo-terminal would make a new one.
  const dev_t terminal_master = makedev(5, 2);  // These are the numbers of /dev/ptmx.
  const bool can_reopen =
      S_ISFIFO(status.st_mode) || (::isatty(stream) != 0 && status.st_rdev != terminal_master);
  const char* const path = stream == STDOUT_FILENO ? "/proc/self/fd/1" : "/proc/self/fd/2";
  const Descriptor own = can_reopen ? Descriptor::open(path, O_WRONLY | O_NONBLOCK) : Descriptor{};
  if (own.is_open()) return write_all(own.number(), data, longest_wait);
  // Once poll has found room, a write of this size to a pipe or socket does not block.
  for (std::size_t at = 0; at < data.size(); at += PIPE_BUF) {
    if (!wait_for_room(stream, longest_wait)) return ETIMEDOUT;
    if (const Errno error = write_all(stream, data.substr(at, PIPE_BUF), longest_wait))
      return error;
  }
  return 0;
}

// `stream` is STDOUT_FILENO or STDERR_FILENO. This allocates no memory.
inline Errno write_to_stream(int stream, std::string_view data) {
  struct stat status {};
  if (!was_open_at_start_up(stream) || ::fstat(stream, &status) != 0) return EBADF;
  // The reading end of one of the program's own pipes may have taken the stream's number.
  if ((::fcntl(stream, F_GETFL) & O_ACCMODE) == O_RDONLY) return EBADF;
  if (S_ISREG(status.st_mode)) return write_all(stream, data);
  // A stream that has stalled is not waited for again until a write to it has succeeded.
  static std::array<std::atomic<bool>, STDERR_FILENO + 1> stalled{};
  std::atomic<bool>& has_stalled = stalled[static_cast<std::size_t>(stream)];
  const Errno error =
      write_unless_stalled(stream, status, data, has_stalled ? 0 : longest_wait_for_reader);
  has_stalled = error == ETIMEDOUT;
  return error;
}

// Flushes the program's buffer of stdout, so that its output comes before ranklap's. If the reader
// has gone, the buffer is left for the program's own flush to fail on, after the reports. It is
// also left if another thread has locked it, since that thread may be waiting for this one.
inline void flush_programs_stdout() {
  pollfd stream{STDOUT_FILENO, 0, 0};  // With no events asked for, poll reports only errors.
  if (::poll(&stream, 1, 0) > 0 || ::ftrylockfile(stdout) != 0) return;
  std::fflush(stdout);
  ::funlockfile(stdout);
}

}  // namespace ranklap::detail
