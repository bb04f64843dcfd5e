// Keeps exceptions and changes of errno from reaching the program.
#pragma once

#include <unistd.h>

#include <cerrno>

#include <ranklap/system/files.hpp>

#ifdef __cpp_exceptions
#include <exception>
#endif

namespace ranklap::detail {

inline void warn_out_of_memory() noexcept {
  write_all(STDERR_FILENO,
            "ranklap: out of memory; one operation was abandoned, so a report may be missing.\n");
}

// Runs `work`, and returns false if it threw. ranklap throws only when memory runs out.
template <class Work>
bool guarded(const Work& work) noexcept {
  const int error = errno;
  bool finished = false;
#ifdef __cpp_exceptions
  try {
    work();
    finished = true;
  } catch (const std::exception&) {
    warn_out_of_memory();
  }
#else
  work();
  finished = true;
#endif
  errno = error;
  return finished;
}

}  // namespace ranklap::detail
