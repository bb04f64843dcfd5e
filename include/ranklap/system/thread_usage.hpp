// Asks Linux how much CPU time, memory and I/O the calling thread has used. Nothing here allocates
// or is a cancellation point, so an annotation may call it anywhere.
#pragma once

#include <sys/resource.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <ctime>
#include <optional>
#include <string_view>

#include <ranklap/system/proc.hpp>
#include <ranklap/system/time.hpp>

namespace ranklap::detail {

// These are bits, one for each thing that a kernel may refuse to tell.
namespace resource {
inline constexpr unsigned cpu_time = 1;
inline constexpr unsigned preemptions = 2;
inline constexpr unsigned memory = 4;
inline constexpr unsigned io = 8;
inline constexpr unsigned cpu = cpu_time | preemptions;
}  // namespace resource

// All of these only rise. Only the peak is the whole process's.
struct UsageReading {
  unsigned resources = 0;  // those whose members are valid
  Nanoseconds cpu_ns = 0;
  Nanoseconds wall_ns = 0;  // valid with the CPU time
  std::int64_t preemptions = 0;
  std::int64_t sleeps = 0;  // valid with the preemptions
  std::int64_t peak_bytes = 0;
  std::optional<std::int64_t> page_faults{};
  std::int64_t bytes_read = 0;
  std::int64_t bytes_written = 0;
};

// An OftenReadFile is a file in /proc that a thread reads often. It is kept open, which is several
// times faster, unless such files already hold a sixteenth of the descriptors that the process may
// have.
class OftenReadFile {
 public:
  using Buffer = std::array<char, 4096>;

  explicit OftenReadFile(const char* path) noexcept : path_(path) {}
  OftenReadFile(const OftenReadFile&) = delete;
  OftenReadFile& operator=(const OftenReadFile&) = delete;
  ~OftenReadFile() { close(); }

  // Returns the start of the file. If that is empty, errno says why.
  std::string_view read(Buffer& buffer) noexcept {
    std::size_t size = file_ ? file_->read(buffer.data(), buffer.size(), 0) : 0;
    if (size > 0) return {buffer.data(), size};
    close();  // The program may have closed its descriptor.
    rlimit limit{};
    ::getrlimit(RLIMIT_NOFILE, &limit);
    const bool may_stay_open = open_files.fetch_add(1) < limit.rlim_cur / 16;
    size = file_.emplace(path_).read(buffer.data(), buffer.size(), 0);
    const Errno error = errno;
    if (size == 0 || !may_stay_open) close();
    errno = error;
    return {buffer.data(), size};
  }

  void close() noexcept {
    if (file_) open_files.fetch_sub(1);
    file_.reset();
  }

 private:
  static inline std::atomic<rlim_t> open_files{0};

  const char* path_;
  std::optional<ProcFile> file_;
};

// One thread owns a UsageReader. Reading changes errno.
class UsageReader {
 public:
  struct Failure {
    unsigned resource = 0;
    const char* source = "";
    Errno error = 0;
  };

  // Leaves out the resources that it cannot read, and calls on_failure(Failure) for them.
  template <class OnFailure>
  UsageReading read(unsigned resources, const OnFailure& on_failure) noexcept {
    UsageReading reading{resources};
    const auto attempt = [&](unsigned resource, const char* source, const auto& step) {
      errno = 0;
      if ((resources & resource) == 0 || step()) return;
      reading.resources &= ~resource;
      on_failure(Failure{resource, source, errno != 0 ? errno : ENODATA});
    };
    // Reading the clock makes Linux notice that the thread's time slice is over. It comes first, so
    // that the preemption counts for the work that used the slice up.
    attempt(resource::cpu_time, "the thread's CPU clock", [&] { return read_cpu_clock(reading); });
    attempt(resource::preemptions, "getrusage", [&] { return read_rusage(reading); });
    with_room_on_stack([&] {
      attempt(resource::memory, status_path, [&] { return read_peak(reading); });
      attempt(resource::io, io_path, [&] { return read_io(reading); });
    });
    return reading;
  }

  // While this is true, a reading of memory takes longer.
  bool may_have_inherited_peak() const noexcept { return may_have_inherited_peak_; }

 private:
  static constexpr const char* io_path = "/proc/thread-self/io";
  static constexpr const char* status_path = "/proc/self/status";

  static bool read_rusage(UsageReading& reading) noexcept {
    rusage usage{};
    if (::getrusage(RUSAGE_THREAD, &usage) != 0) return false;
    reading.preemptions = usage.ru_nivcsw;
    reading.sleeps = usage.ru_nvcsw;
    reading.peak_bytes = std::int64_t{usage.ru_maxrss} * 1024;
    reading.page_faults = usage.ru_minflt + usage.ru_majflt;
    return true;
  }

  // The CPU time in a rusage advances only at the scheduler's ticks.
  static bool read_cpu_clock(UsageReading& reading) noexcept {
    reading.cpu_ns = cpu_time(CLOCK_THREAD_CPUTIME_ID);
    reading.wall_ns = steady_ns();
    return errno == 0;
  }

  // The peak in a rusage survives exec, so it starts at that of the launcher, and would hide all
  // growth below that. Until the program has passed it, only VmHWM is the program's own.
  bool read_peak(UsageReading& reading) noexcept {
    const bool has_rusage = reading.page_faults.has_value() || read_rusage(reading);
    if (has_rusage && !may_have_inherited_peak_) return true;
    if (first_peak_ == 0) first_peak_ = reading.peak_bytes;
    errno = 0;
    OftenReadFile::Buffer buffer;
    const std::int64_t own =
        1024 * static_cast<std::int64_t>(number_after(read_own(status_, buffer), "VmHWM:"));
    may_have_inherited_peak_ =
        !has_rusage || (reading.peak_bytes == first_peak_ && own < first_peak_);
    if (may_have_inherited_peak_) {
      reading.peak_bytes = own;
    } else {
      status_.close();
    }
    return own > 0;
  }

  bool read_io(UsageReading& reading) noexcept {
    const std::int64_t read_before = own_bytes_read_;
    OftenReadFile::Buffer buffer;
    const std::string_view text = read_own(io_, buffer);
    reading.bytes_read = static_cast<std::int64_t>(number_after(text, "rchar:")) - read_before;
    reading.bytes_written = static_cast<std::int64_t>(number_after(text, "wchar:"));
    return text.find("wchar:") != std::string_view::npos;
  }

  std::string_view read_own(OftenReadFile& file, OftenReadFile::Buffer& buffer) noexcept {
    const std::string_view text = file.read(buffer);
    own_bytes_read_ += static_cast<std::int64_t>(text.size());
    return text;
  }

  OftenReadFile io_{io_path};
  OftenReadFile status_{status_path};
  std::int64_t own_bytes_read_ = 0;  // from these two files, which Linux counts too
  std::int64_t first_peak_ = 0;
  bool may_have_inherited_peak_ = true;
};

}  // namespace ranklap::detail
