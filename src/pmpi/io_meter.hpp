// Tells a rank that only moves files from one that makes progress. Calls on files, and all calls
// that an I/O library makes, say no more about progress than a write does. A stretch of them ends
// when the program makes another MPI call itself, or is often found outside MPI.
#pragma once

#include <link.h>

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>

#include <ranklap/base/units.hpp>
#include <ranklap/record/call_tree.hpp>
#include <ranklap/sources/io_libraries.hpp>

namespace ranklap::detail {

// It counts one thread's calls. The watchdog only compares the counts with what it saw before.
class IoCalls {
 public:
  [[gnu::always_inline]] void count(bool is_on_file, const void* caller) noexcept {
    const bool is_io = is_on_file || reinterpret_cast<std::uintptr_t>(caller) - start_ < size_;
    std::uint64_t& calls = is_io ? io : others;
    set_relaxed(calls, relaxed(calls) + 1);
  }

  // If the code that opens a file is an I/O library's, that library's calls are I/O from here on.
  [[gnu::noinline]] void note_opener(const void* caller) noexcept {
    opener_ = reinterpret_cast<std::uintptr_t>(caller);
    dl_iterate_phdr(
        [](dl_phdr_info* file, std::size_t /*size*/, void* self) {
          static_cast<IoCalls*>(self)->look_in(*file);
          return 0;
        },
        this);
  }

  std::uint64_t io = 0;
  std::uint64_t others = 0;

 private:
  void look_in(const dl_phdr_info& file) noexcept {
    const std::string_view path = file.dlpi_name;
    for (int i = 0; i < file.dlpi_phnum; ++i) {
      const ElfW(Phdr)& segment = file.dlpi_phdr[i];
      const std::uintptr_t start = file.dlpi_addr + segment.p_vaddr;
      if (segment.p_type != PT_LOAD || opener_ - start >= segment.p_memsz ||
          !is_io_library(path.substr(path.rfind('/') + 1)))
        continue;
      start_ = start;
      size_ = segment.p_memsz;
    }
  }

  std::uintptr_t start_ = 0;  // of the library's code
  std::uintptr_t size_ = 0;
  std::uintptr_t opener_ = 0;
};

// Only the watchdog's thread uses it.
class IoStretch {
 public:
  // The counts are those of all threads. Returns whether a stretch has gone on since the last
  // check.
  bool check(Nanoseconds now, std::uint64_t io, std::uint64_t others, bool is_in_call) noexcept {
    // The score drifts up if more than a quarter of the checks find the rank outside MPI.
    constexpr int highest_score = 32;
    const bool has_io = std::exchange(io_, io) != io;
    const bool has_others = std::exchange(others_, others) != others;
    if (start_ == 0) {
      if (has_io && !has_others) start_ = now;
      return false;
    }
    score_ = std::max(score_ + (is_in_call ? -1 : 3), 0);
    if (!has_others && score_ <= highest_score) return true;
    longest_ = std::max(longest_, now - std::exchange(start_, 0));
    score_ = 0;
    return false;
  }

  bool is_going_on() const noexcept { return start_ != 0; }
  Nanoseconds length(Nanoseconds now) const noexcept { return is_going_on() ? now - start_ : 0; }
  Nanoseconds longest_that_ended() const noexcept { return longest_; }

 private:
  std::uint64_t io_ = 0;
  std::uint64_t others_ = 0;
  Nanoseconds start_ = 0;
  Nanoseconds longest_ = 0;
  int score_ = 0;
};

}  // namespace ranklap::detail
