// Writes to the program's stdout and stderr. Their descriptors belong to the program, so they may
// have been closed, have passed to one of its own files, or lead to a pipe that nobody reads.
#pragma once

#include <pthread.h>
#include <sys/sysmacros.h>

#include <array>
#include <atomic>
#include <climits>
#include <cstdio>
#include <cstring>
#include <optional>
#include <string_view>

#include <ranklap/system/descriptors.hpp>
#include <ranklap/system/measured_process.hpp>
#include <ranklap/system/signal_functions.hpp>

namespace ranklap::detail {

inline bool is_same_file(const struct stat& a, const struct stat& b) noexcept {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

// Returns the file that the process was started with as this stream, if any. A descriptor that
// closes on exec cannot have been inherited, which even a plugin that is loaded later can see.
inline const std::optional<struct stat>& inherited_file(int stream) noexcept {
  const auto file_of = [](int number) {
    struct stat status {};
    const bool is_inherited = ::fcntl(number, F_GETFD) == 0 && ::fstat(number, &status) == 0;
    return is_inherited ? std::optional{status} : std::nullopt;
  };
  static const std::array files = {file_of(STDOUT_FILENO), file_of(STDERR_FILENO)};
  return files[stream == STDOUT_FILENO ? 0 : 1];
}

// Redirections holds the files that the program has last given to stdout and stderr with dup2.
class Redirections {
 public:
  // Returns `descriptor`, which is what dup2 has returned. This is async-signal-safe.
  static int note(int descriptor) noexcept {
    struct stat status {};
    // A child of vfork shares this memory, but not the descriptors.
    if ((descriptor == STDOUT_FILENO || descriptor == STDERR_FILENO) && ::getpid() == process_ &&
        ::fstat(descriptor, &status) == 0)
      files_[static_cast<std::size_t>(descriptor)] = key_of(status);
    return descriptor;
  }

  static bool has(int stream, const struct stat& status) noexcept {
    return files_[static_cast<std::size_t>(stream)] == key_of(status);
  }

  static void begin() noexcept {
    const auto note_process = [] { process_ = ::getpid(); };
    if (process_.exchange(::getpid()) == 0) pthread_atfork(nullptr, nullptr, note_process);
  }

 private:
  static std::uint64_t key_of(const struct stat& status) noexcept {
    return status.st_ino ^ status.st_dev << 40U;
  }

  static inline std::atomic<pid_t> process_{0};
  static inline std::array<std::atomic<std::uint64_t>, STDERR_FILENO + 1> files_{};
};

// With this priority it runs before the program's static constructors, which may open files.
[[gnu::constructor(101)]] static void check_streams_at_start_up() noexcept {
  const int error = errno;
  inherited_file(STDERR_FILENO);
  Redirections::begin();
  errno = error;
}

// Returns whether the program has given the stream another file on purpose. If it has only closed
// the stream, the next file that it opens gets the same number, and may hold its results.
inline bool is_redirected(int stream, const struct stat& status) noexcept {
  if (Redirections::has(stream, status)) return true;
  const dev_t null_device = makedev(1, 3);
  if (S_ISCHR(status.st_mode) && (status.st_rdev == null_device || ::isatty(stream) != 0))
    return true;
#ifdef __GLIBC__
  constexpr int opened_by_name = 0x400;  // freopen sets this flag, which the streams start without.
  FILE* const file = stream == STDOUT_FILENO ? stdout : stderr;
  if (::fileno(file) == stream && (file->_flags & opened_by_name) != 0) return true;
#endif
  // A plugin's wrapper of dup2 is never called, but the copied descriptor may still be there.
  if (SignalActions::are_wrapped()) return false;
  const int flags = ::fcntl(stream, F_GETFL);
  for (int other = 0; other < 1024; ++other) {
    struct stat of_other {};
    if (other != stream && ::fcntl(other, F_GETFL) == flags && ::fstat(other, &of_other) == 0 &&
        is_same_file(status, of_other)) {
      return true;
    }
  }
  return false;
}

// This is the folder of ranklap's outputs. It is set once, and never freed.
inline std::atomic<const char*> folder_for_stderr{"."};

// Appends to ranklap-PID.stderr in that folder.
[[gnu::noinline]] inline Errno write_in_place_of_stderr(std::string_view data) {
  std::array<char, PATH_MAX> name;
  std::snprintf(name.data(), name.size(), "%s/ranklap-%d.stderr", folder_for_stderr.load(),
                measured_process());
  for (char* slash = name.data(); (slash = std::strchr(slash + 1, '/')) != nullptr; *slash = '/') {
    *slash = '\0';
    ::mkdir(name.data(), 0777);
  }
  const Descriptor file =
      Descriptor::open(name.data(), O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK);
  return file.is_open() ? file.write(data) : errno;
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
  const std::optional<struct stat>& inherited = inherited_file(stream);
  if (!inherited) return EBADF;
  struct stat status {};
  if (::fstat(stream, &status) != 0 ||
      !(is_same_file(status, *inherited) || is_redirected(stream, status))) {
    return stream == STDERR_FILENO ? write_in_place_of_stderr(data) : EBADF;
  }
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
