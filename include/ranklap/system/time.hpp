// Reads the system's clocks, and sleeps.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <ctime>

#include <ranklap/base/units.hpp>

namespace ranklap::detail {

inline Nanoseconds steady_ns() noexcept {
  return std::chrono::nanoseconds{std::chrono::steady_clock::now().time_since_epoch()}.count();
}

inline Nanoseconds unix_ns() noexcept {
  return std::chrono::nanoseconds{std::chrono::system_clock::now().time_since_epoch()}.count();
}

inline timespec timespec_of(Nanoseconds ns) noexcept {
  return {static_cast<time_t>(ns / 1'000'000'000), static_cast<long>(ns % 1'000'000'000)};
}

// Sleeps, but may return early. It is safe in a signal handler. Unlike the C library's functions,
// the bare system call is no cancellation point.
inline void sleep_for(Nanoseconds ns) noexcept {
  const timespec length = timespec_of(ns);
  const int error = errno;
  ::syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &length, nullptr);
  errno = error;
}

}  // namespace ranklap::detail
