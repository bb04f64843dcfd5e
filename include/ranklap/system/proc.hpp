// Reads what Linux tells a process about itself in /proc. Nothing here disturbs another thread or
// takes a lock of the C library's, and a read that fails gives an empty result.
#pragma once

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <ctime>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/base/text.hpp>
#include <ranklap/system/descriptors.hpp>
#include <ranklap/system/measured_process.hpp>
#include <ranklap/system/spare_stacks.hpp>

namespace ranklap::detail {

inline int this_thread_id() noexcept { return static_cast<int>(::syscall(SYS_gettid)); }

// A ProcPath is a path in the measured process's folder of /proc. It needs no heap.
class ProcPath {
 public:
  // Piece keeps a number of this size inside itself.
  explicit ProcPath(Pieces pieces) noexcept {
    add({"/proc/", copied_process != 0 ? Piece{copied_process} : Piece{"self"}, "/"});
    add(pieces);
  }
  operator const char*() const noexcept { return text_.data(); }

 private:
  void add(Pieces pieces) noexcept {
    for (const Piece& piece : pieces)
      size_ += piece.text().copy(&text_[size_], text_.size() - 1 - size_);
  }

  std::array<char, 64> text_{};
  std::size_t size_ = 0;
};

// Returns a path such as /proc/self/task/123/syscall.
inline ProcPath thread_file(int thread, std::string_view name) {
  return ProcPath{{"task/", thread, "/", name}};
}

inline std::string proc_text(const char* path) {
  const ProcFile file{path};
  std::string text;
  std::array<char, 4096> piece;
  while (const std::size_t size = file.read(piece.data(), piece.size(), text.size()))
    text.append(piece.data(), size);
  return text;
}

// Visits the numbers that are the names in a folder, such as those of threads or descriptors.
template <class Visit>
void visit_numbers_in(const char* folder, const Visit& visit) {
  visit_names_in(ProcFile{folder}, [&](std::string_view name) {
    if (const std::optional<int> number = parse_integer(name)) visit(*number);
    return true;
  });
}

inline std::vector<int> thread_ids() {
  std::vector<int> ids;
  visit_numbers_in(ProcPath{{"task"}}, [&](int id) { ids.push_back(id); });
  return ids;
}

// Returns the number that a text begins with, or 0.
inline std::uint64_t leading_number(std::string_view text, int base) {
  text = trimmed(text);
  if (starts_with(text, "0x")) text.remove_prefix(2);
  std::uint64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number, base);
  return number;
}

// Returns the number after the first `key` in a text of lines such as "rchar: 123", or 0.
inline std::uint64_t number_after(std::string_view text, std::string_view key, int base = 10) {
  const std::size_t at = text.find(key);
  return at == std::string_view::npos ? 0 : leading_number(text.substr(at + key.size()), base);
}

// These are the bytes that the process has moved, without ranklap's readings and heartbeats, which
// come to many megabytes in a long run. All are -1 if Linux does not say.
struct ProgramBytes {
  static ProgramBytes now() noexcept {
    const std::uint64_t own_read = BareFile::all_bytes_read;
    const std::uint64_t own_written = BareFile::all_bytes_written;
    std::array<char, 256> buffer;
    const std::string_view io{buffer.data(),
                              ProcFile{ProcPath{{"io"}}}.read(buffer.data(), buffer.size(), 0)};
    const auto amount = [&](std::string_view key, std::uint64_t own) -> std::int64_t {
      const std::uint64_t all = number_after(io, key);
      return io.empty() ? -1 : static_cast<std::int64_t>(all - std::min(own, all));
    };
    return {amount("rchar:", own_read), amount("wchar:", own_written), amount("\nwrite_bytes:", 0)};
  }

  std::int64_t read = -1;
  std::int64_t written = -1;
  std::int64_t stored = -1;  // sent towards a disk
};

struct FileStatus {
  bool is_regular = false;
  std::uint64_t inode = 0;
  std::int64_t size = 0;
  std::int64_t modified_unix_ns = 0;
};

// Returns what this host knows of a file already. A plain stat would ask the file's server, and on
// NFS it would first wait for the program's writes.
inline FileStatus cached_status(const char* path, unsigned wanted = STATX_BASIC_STATS) noexcept {
  struct statx status {};
  if (::statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, wanted, &status) != 0) return {};
  return {S_ISREG(status.stx_mode), status.stx_ino, static_cast<std::int64_t>(status.stx_size),
          status.stx_mtime.tv_sec * 1'000'000'000 + status.stx_mtime.tv_nsec};
}

// Returns what pthread_getcpuclockid would, for a thread that is known only by its id.
inline clockid_t cpu_clock_of(int thread) noexcept {
  return static_cast<clockid_t>(~static_cast<unsigned>(thread) << 3U | 6U);
}

// This is the reverse, so it needs no help from that thread.
inline int id_of_thread(pthread_t thread) noexcept {
  clockid_t clock{};
  return ::pthread_getcpuclockid(thread, &clock) == 0 ? ~(clock >> 3) : 0;
}

// Returns a number that is equal for processes that see each other's pids, or 0 if it is unknown.
inline std::uint64_t own_pid_space() noexcept {
  std::array<char, 64> boot;
  const std::size_t size =
      ProcFile{"/proc/sys/kernel/random/boot_id"}.read(boot.data(), boot.size(), 0);
  struct stat space {};
  if (size == 0 || ::stat("/proc/thread-self/ns/pid", &space) != 0) return 0;
  return portable_hash({boot.data(), size}) ^ space.st_ino;
}

inline clockid_t process_cpu_clock() noexcept {
  return static_cast<clockid_t>(~static_cast<unsigned>(copied_process) << 3U | 2U);
}

// Returns the time on a CPU clock, or 0 if its thread has ended.
inline Nanoseconds cpu_time(clockid_t clock) noexcept {
  timespec time{};
  ::clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

}  // namespace ranklap::detail
