// Owns every descriptor that ranklap opens. A program may close descriptors that are not its own,
// and then get the same numbers for its own files, so a number alone is never trusted.
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include <ranklap/system/signal_functions.hpp>
#include <ranklap/system/time.hpp>

namespace ranklap::detail {

// An Errno is a value of errno, or 0 for success.
using Errno = int;

inline std::string errno_text(Errno error) { return std::generic_category().message(error); }

// The reader of a pipe may have stopped reading, so a write waits at most this long for room.
inline constexpr Nanoseconds longest_wait_for_reader = 30'000'000'000;

// Returns false if the descriptor still has no room after that time.
inline bool wait_for_room(int descriptor, Nanoseconds longest) {
  const Nanoseconds until = steady_ns() + longest;
  for (;;) {
    pollfd writable{descriptor, POLLOUT, 0};
    const Nanoseconds left = until - steady_ns();
    const int ready = ::poll(&writable, 1, left > 0 ? static_cast<int>(left / 1'000'000) : 0);
    if (ready >= 0 || errno != EINTR) return ready != 0;
  }
}

// Writes all of `data`. The time limit applies only if the descriptor is non-blocking.
inline Errno write_all(int descriptor, std::string_view data,
                       Nanoseconds longest_wait = longest_wait_for_reader) {
  // A write may raise a signal that would end or stop the program: at a closed pipe, at a file-size
  // limit, or on a terminal from the background.
  const SignalBlocker blocker{mask_of(SIGPIPE) | mask_of(SIGXFSZ) | mask_of(SIGTTOU)};
  while (!data.empty()) {
    const ssize_t written = ::write(descriptor, data.data(), data.size());
    const Errno error = written < 0 ? errno : 0;
    if (error == 0) {
      data.remove_prefix(static_cast<std::size_t>(written));
    } else if (error == EAGAIN) {
      if (!wait_for_room(descriptor, longest_wait)) return ETIMEDOUT;
    } else if (error != EINTR) {
      if (error == EPIPE || error == EFBIG)
        discard_pending_signal(error == EPIPE ? SIGPIPE : SIGXFSZ);
      return error;
    }
  }
  return 0;
}

// Opening is slow, so another thread may already have closed the number and reused it. The flags
// tell: ranklap opens with O_CLOEXEC and mostly with O_NONBLOCK, as programs hardly ever do.
inline bool still_has_flags(int opened, int flags) noexcept {
  constexpr int compared = O_ACCMODE | O_APPEND | O_NONBLOCK;
  return ::syscall(SYS_fcntl, opened, F_GETFD) == FD_CLOEXEC &&
         (::syscall(SYS_fcntl, opened, F_GETFL) & compared) == (flags & compared);
}

// Readers says who may read a new file, as far as the umask allows.
enum class Readers { anyone, owner };

// A Descriptor remembers its file's device and inode, and checks them before every use.
class Descriptor {
 public:
  Descriptor() = default;
  Descriptor(Descriptor&& other) noexcept
      : number_(std::exchange(other.number_, -1)), file_(other.file_) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    std::swap(file_, other.file_);
    return *this;
  }
  ~Descriptor() { close(); }

  // If either of these fails, the result is not open and errno says why.
  static Descriptor open(const char* path, int flags, Readers readers = Readers::anyone) {
    const mode_t permissions = readers == Readers::owner ? 0600 : 0666;
    return Descriptor{::open(path, flags | O_CLOEXEC | O_NOCTTY, permissions), flags};
  }
  // `path` ends in XXXXXX, which is replaced to make the name of a new file.
  static Descriptor make_temporary(std::string& path) {
    return Descriptor{::mkostemp(path.data(), O_CLOEXEC | O_NONBLOCK), O_RDWR | O_NONBLOCK};
  }

  // Returns the descriptor's number, or -1 if it was never opened or the program has closed it.
  int number() const {
    struct stat now {};
    const bool is_same = number_ >= 0 && ::fstat(number_, &now) == 0 &&
                         now.st_dev == file_.device && now.st_ino == file_.inode;
    return is_same ? number_ : -1;
  }

  bool is_open() const { return number() >= 0; }

  Errno write(std::string_view data) const { return write_all(number(), data); }

  // Reads a folder's next entries. Returns their size, which is 0 at the end or after an error.
  std::size_t list(void* entries, std::size_t size) const {
    return static_cast<std::size_t>(
        std::max(::syscall(SYS_getdents64, number(), entries, size), 0L));
  }

  // Returns EBADF if the descriptor was not open.
  Errno close() {
    const int own = number();
    number_ = -1;
    return own < 0 ? EBADF : ::close(own) == 0 ? 0 : errno;
  }

 private:
  struct FileId {
    dev_t device;
    ino_t inode;
  };

  Descriptor(int opened, int flags) {
    if (opened < 0) return;
    struct stat status {};
    if (::fstat(opened, &status) != 0 || !still_has_flags(opened, flags)) {
      errno = EBADF;
      return;
    }
    file_ = {status.st_dev, status.st_ino};
    number_ = opened;
    // If stdout or stderr is closed, what the program prints must not land in ranklap's file.
    if (opened <= STDERR_FILENO) {
      number_ = ::fcntl(opened, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
      ::close(opened);
    }
  }

  int number_ = -1;
  FileId file_{};
};

// Gives the calling thread an empty table of descriptors, apart from the program's. Before Linux
// 5.9 this has no effect.
inline void use_private_descriptor_table() noexcept {
  constexpr long close_range = 436;  // Older C libraries know neither of these numbers.
  constexpr unsigned unshare = 2;
  ::syscall(close_range, 0U, ~0U, unshare);
}

// Only a process with one thread may call this.
template <class Work>
void with_stderr_closed(const Work& work) noexcept {
  const int kept = ::fcntl(STDERR_FILENO, F_DUPFD, STDERR_FILENO + 1);
  if (kept >= 0) ::close(STDERR_FILENO);
  work();
  if (kept >= 0) ::fcntl(kept, F_DUPFD, STDERR_FILENO);
}

// A BareFile checks its descriptor as a Descriptor does. It
// makes bare system calls, because a tool that follows the program's descriptors, as
// ThreadSanitizer does, would mistake those of a private table for the program's.
class BareFile {
 public:
  // If it cannot be opened, errno says why. Only its owner can read a new file.
  BareFile(const char* path, int access) noexcept
      : number_(static_cast<int>(::syscall(SYS_openat, AT_FDCWD, path, access | flags, 0600))),
        file_(number_ < 0 ? FileId{} : file_now()) {
    if (number_ >= 0 && !still_has_flags(number_, access | flags)) number_ = -1;
    // If a standard stream is closed, a file that stays open must not take its place.
    if (number_ < 0 || number_ > STDERR_FILENO) return;
    const long moved = ::syscall(SYS_fcntl, number_, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (moved >= 0) ::syscall(SYS_close, std::exchange(number_, static_cast<int>(moved)));
  }
  BareFile(const BareFile&) = delete;
  BareFile& operator=(const BareFile&) = delete;
  ~BareFile() {
    if (is_open()) ::syscall(SYS_close, number_);
  }

  bool was_opened() const noexcept { return number_ >= 0; }

  bool is_open() const noexcept { return number_ >= 0 && file_now() == file_; }
  std::uint64_t inode() const noexcept { return file_[2]; }

  // Both return the number of bytes, which is 0 at the end or after an error.
  std::size_t read(void* buffer, std::size_t size, std::uint64_t offset) const noexcept {
    size = is_open() ? at_least_0(::syscall(SYS_pread64, number_, buffer, size, offset)) : 0;
    all_bytes_read.fetch_add(size, std::memory_order_relaxed);
    return size;
  }
  std::size_t list(void* entries, std::size_t size) const noexcept {
    return is_open() ? at_least_0(::syscall(SYS_getdents64, number_, entries, size)) : 0;
  }

  // These three are for ranklap's own threads, on which SIGXFSZ is blocked.
  bool write(const void* data, std::size_t size, std::int64_t offset) const noexcept {
    const std::size_t written =
        is_open() ? at_least_0(::syscall(SYS_pwrite64, number_, data, size, offset)) : 0;
    all_bytes_written.fetch_add(written, std::memory_order_relaxed);
    return written == size;
  }
  // Returns where the data ends in the file, or -1.
  std::int64_t append(const void* data, std::size_t size) const noexcept {
    if (!is_open() || ::syscall(SYS_fcntl, number_, F_SETFL, O_APPEND | O_NONBLOCK) != 0) return -1;
    const std::size_t written = at_least_0(::syscall(SYS_write, number_, data, size));
    all_bytes_written.fetch_add(written, std::memory_order_relaxed);
    if (!is_open() || ::syscall(SYS_fcntl, number_, F_SETFL, O_NONBLOCK) != 0) return -1;
    return written == size ? ::syscall(SYS_lseek, number_, 0L, SEEK_CUR) : -1;
  }
  void sync() const noexcept {
    if (is_open()) ::syscall(SYS_fdatasync, number_);
  }

  // Linux counts these among the bytes that the process has moved.
  static inline std::atomic<std::uint64_t> all_bytes_written{0};
  static inline std::atomic<std::uint64_t> all_bytes_read{0};

 private:
  using FileId = std::array<std::uint64_t, 3>;

  static constexpr int flags = O_CLOEXEC | O_NONBLOCK | O_NOCTTY;

  static std::size_t at_least_0(long size) noexcept {
    return static_cast<std::size_t>(std::max(size, 0L));
  }

  FileId file_now() const noexcept {
    struct statx status {};
    ::syscall(SYS_statx, number_, "", AT_EMPTY_PATH, STATX_INO, &status);
    return {status.stx_dev_major, status.stx_dev_minor, status.stx_ino};
  }

  int number_;
  const FileId file_;
};

// A ProcFile reads a file or folder in /proc.
struct ProcFile : BareFile {
  explicit ProcFile(const char* path) noexcept : BareFile(path, O_RDONLY) {}
};

inline Descriptor open_folder(const std::string& path) {
  return Descriptor::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NONBLOCK);
}

// Calls `visit` with each name in a folder, "." and ".." included, for as long as it returns true.
// Returns whether it always has. `folder` is a Descriptor or a ProcFile.
template <class Folder, class Visit>
bool visit_names_in(const Folder& folder, const Visit& visit) {
  alignas(dirent64) std::array<char, 8192> entries;
  while (const std::size_t size = folder.list(entries.data(), entries.size())) {
    for (std::size_t at = 0; at < size;) {
      const auto* const entry = reinterpret_cast<const dirent64*>(&entries[at]);
      if (!visit(std::string_view{entry->d_name})) return false;
      at += entry->d_reclen;
    }
  }
  return true;
}

// Returns up to `most` bytes of a file from `offset` on, or nothing if it cannot be read.
inline std::optional<std::string> file_contents(const std::string& path,
                                                std::size_t most = SIZE_MAX, off_t offset = 0) {
  const Descriptor file = Descriptor::open(path.c_str(), O_RDONLY | O_NONBLOCK);
  std::string text;
  std::array<char, 4096> piece{};
  ssize_t size = 0;
  while ((size = ::pread(file.number(), piece.data(), std::min(piece.size(), most - text.size()),
                         offset + static_cast<off_t>(text.size()))) > 0)
    text.append(piece.data(), static_cast<std::size_t>(size));
  return size == 0 ? std::optional{std::move(text)} : std::nullopt;
}

inline std::string start_of_file(const std::string& path, std::size_t most) {
  return file_contents(path, most).value_or("");
}

inline std::string end_of_file(const std::string& path, std::size_t most) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  const off_t offset = std::max<off_t>(status.st_size - static_cast<off_t>(most), 0);
  return file_contents(path, most, offset).value_or("");
}

using PathBuffer = std::array<char, PATH_MAX>;

// Returns as much of a symbolic link's text as fits in `target`, and none if there is no such link.
template <std::size_t most>
std::string_view link_target(const char* path, std::array<char, most>& target) noexcept {
  const ssize_t size = ::readlink(path, target.data(), most);
  return {target.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

// Creates an empty file. Of several processes that try, one gets 0 and the others EEXIST.
inline Errno create_new_file(const std::string& path) {
  return Descriptor::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL).is_open() ? 0 : errno;
}

}  // namespace ranklap::detail
