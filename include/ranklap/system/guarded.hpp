// Keeps exceptions, changes of errno, thread cancellation and the floating-point environment from
// crossing between ranklap and the program.
#pragma once

#include <pthread.h>
#include <unistd.h>

#include <cerrno>

#include <ranklap/system/floating_environment.hpp>
#include <ranklap/system/spare_stacks.hpp>
#include <ranklap/system/streams.hpp>

#ifdef __cpp_exceptions
#include <exception>
#endif

namespace ranklap::detail {

// While this object exists, a request to cancel the thread stays pending. It then takes effect at
// the program's next cancellation point, as it would have without ranklap.
class CancellationBlocker {
 public:
  CancellationBlocker() noexcept { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &previous_); }
  CancellationBlocker(const CancellationBlocker&) = delete;
  CancellationBlocker& operator=(const CancellationBlocker&) = delete;
  ~CancellationBlocker() { pthread_setcancelstate(previous_, nullptr); }

 private:
  int previous_ = PTHREAD_CANCEL_ENABLE;
};

inline void warn_out_of_memory() noexcept {
  const CancellationBlocker blocker;
  write_to_stream(
      STDERR_FILENO,
      "ranklap: out of memory; one operation was abandoned, so a report may be missing.\n");
}

// Runs `work`, and returns false if it threw. ranklap throws only when memory runs out. This is
// enough for frequent work that makes no system call, does only integer arithmetic and changes
// nothing that a report reads.
template <class Work>
bool catch_exceptions(const Work& work) noexcept {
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

// This counts the calls of guarded() that the thread is in. While it is above 0, ranklap's data may
// be half changed.
inline thread_local int guarded_depth = 0;

// This is the part of guarded() that is the same for all work.
[[gnu::noinline]] inline bool call_guarded(bool (*work)(const void*) noexcept,
                                           const void* context) noexcept {
  const CancellationBlocker blocker;
  ++guarded_depth;
  bool finished = false;
  with_room_on_stack(
      [&] { with_default_arithmetic<WholeDefaultEnvironment>([&] { finished = work(context); }); });
  --guarded_depth;
  return finished;
}

template <class Work>
bool call_and_catch(const void* work) noexcept;

// Guarded work is rare, so src/hot_code.cpp leaves it to the file that has the rest of the runtime.
#ifndef RANKLAP_DETAIL_HOT_CODE_ONLY
template <class Work>
bool call_and_catch(const void* work) noexcept {
  return catch_exceptions(*static_cast<const Work*>(work));
}
#endif

// Runs `work` as catch_exceptions() does. Meanwhile the thread cannot be cancelled, and has the
// default floating-point environment, which any thread that `work` starts inherits.
template <class Work>
bool guarded(Work work) noexcept {
  return call_guarded(call_and_catch<Work>, &work);
}

// Returns what `work` returns under guarded(), or `fallback` if memory has run out.
template <class Work>
auto result_of(const Work& work, decltype(work()) fallback = {}) noexcept {
  guarded([&] { fallback = work(); });
  return fallback;
}

}  // namespace ranklap::detail
