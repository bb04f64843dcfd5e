// No exception and no change of errno leaves ranklap.
#pragma once

#include <unistd.h>

#include <cerrno>

#include <ranklap/system/files.hpp>

#ifdef __cpp_exceptions
#include <exception>
#endif

namespace ranklap::detail {

inline void say_out_of_memory() noexcept {
  write_all(STDERR_FILENO,
            "ranklap: out of memory; gave up one step, so a report may be missing.\n");
}

// Returns false if `work` threw, which in ranklap only running out of memory does.
template <class Work>
bool guarded(const Work& work) noexcept {
  const int error = errno;
  bool finished = false;
#ifdef __cpp_exceptions
  try {
    work();
    finished = true;
  } catch (const std::exception&) {
    say_out_of_memory();
  }
#else
  work();
  finished = true;
#endif
  errno = error;
  return finished;
}

}  // namespace ranklap::detail
