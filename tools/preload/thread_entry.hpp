// Prepares each new thread for profile.samples, and gives it a stack on which the watchdog's
// handler can run after a stack overflow.
#pragma once

#include <pthread.h>
#include <sys/mman.h>

#include <atomic>

#include <ranklap/runtime/client/calls.hpp>
#include <ranklap/system/next_function.hpp>
#include <ranklap/system/signal_functions.hpp>
#include <ranklap/system/spare_stacks.hpp>

// NOLINTBEGIN(misc-definitions-in-headers): only preload.cpp includes this
namespace ranklap::detail::thread_entry {

// It is null unless the runtime has started as the library was loaded.
inline std::atomic<const ThreadHooks*> hooks{nullptr};
// Another library's constructor may start a thread before this one's has run.
inline std::atomic<bool> is_loaded{false};

using ThreadFunction = void* (*)(void*);

inline NextFunction<int(pthread_t*, const pthread_attr_t*, ThreadFunction, void*)> next_create{
    "pthread_create"};

inline void start() noexcept { hooks = client::call(&RuntimeTable::sample_all_threads); }

// It has a mapping of its own, since a thread that calls free gets 64 MiB of address space for a
// heap.
struct ThreadStart {
  ThreadFunction function;
  void* argument;
  bool is_sampled;
};

// It is not noexcept, since pthread_exit and cancellation unwind through it.
inline void* run_prepared(void* argument) {
  const ThreadStart start = *static_cast<ThreadStart*>(argument);
  ::munmap(argument, sizeof start);
  if (start.is_sampled) hooks.load()->on_thread_start();
  add_signal_stack(size_of_extra_signal_stack());
  return start.function(start.argument);
}

// The assembler name keeps this apart from the C library's declaration.
int wrap_pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                        ThreadFunction function, void* argument) noexcept __asm__("pthread_create");

int wrap_pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                        ThreadFunction function, void* argument) noexcept {
  const ThreadHooks* const known = hooks;
  const bool is_sampled = known != nullptr && known->is_sampling();
  // ranklap's own threads handle no signal.
  const bool needs_stack = is_loaded && client::call(&RuntimeTable::wants_signal_stacks) &&
                           !has_signal(blocked_on_this_thread(), SIGSEGV);
  void* const start = is_sampled || needs_stack
                          ? ::mmap(nullptr, sizeof(ThreadStart), PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                          : MAP_FAILED;
  if (start == MAP_FAILED) return next_create.get()(thread, attributes, function, argument);
  *static_cast<ThreadStart*>(start) = {function, argument, is_sampled};
  const int error = next_create.get()(thread, attributes, run_prepared, start);
  if (error != 0) ::munmap(start, sizeof(ThreadStart));
  return error;
}

}  // namespace ranklap::detail::thread_entry
// NOLINTEND(misc-definitions-in-headers)
