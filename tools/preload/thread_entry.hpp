// Tells the runtime of each new thread, for profile.samples, and of an end that runs no exit
// handlers. Each function here passes its call on to the C library's.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdlib>

#include <ranklap/runtime/client/calls.hpp>
#include <ranklap/system/next_function.hpp>

// NOLINTBEGIN(misc-definitions-in-headers): only preload.cpp includes this
namespace ranklap::detail::thread_entry {

// It is null unless the runtime has started as the library was loaded.
inline std::atomic<const ThreadHooks*> hooks{nullptr};

using ThreadFunction = void* (*)(void*);

inline NextFunction<int(pthread_t*, const pthread_attr_t*, ThreadFunction, void*)> next_create{
    "pthread_create"};
inline NextFunction<void(int)> next_exit{"_exit"};

// The look-up is done now, since a signal handler or a child of vfork may be the first to need it.
inline void find_next_functions() noexcept { next_exit.get(); }

inline void start() noexcept { hooks = client::call(&RuntimeTable::sample_all_threads); }

struct ThreadStart {
  ThreadFunction function;
  void* argument;
};

// It is not noexcept, since pthread_exit and cancellation unwind through it.
inline void* run_sampled(void* argument) {
  const ThreadStart start = *static_cast<ThreadStart*>(argument);
  std::free(argument);
  hooks.load()->on_thread_start();
  return start.function(start.argument);
}

// The assembler names keep these apart from the C library's declarations.
int wrap_pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                        ThreadFunction function, void* argument) noexcept __asm__("pthread_create");
void wrap_exit(int status) noexcept __asm__("_exit");

int wrap_pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                        ThreadFunction function, void* argument) noexcept {
  const ThreadHooks* const known = hooks;
  const bool is_sampling = known != nullptr && known->is_sampling();
  auto* start = is_sampling ? static_cast<ThreadStart*>(std::malloc(sizeof(ThreadStart))) : nullptr;
  if (start == nullptr) return next_create.get()(thread, attributes, function, argument);
  *start = {function, argument};
  const int error = next_create.get()(thread, attributes, run_sampled, start);
  if (error != 0) std::free(start);
  return error;
}

void wrap_exit(int status) noexcept {
  if (hooks != nullptr) client::call(&RuntimeTable::before_underscore_exit, status);
  next_exit.get()(status);
}

}  // namespace ranklap::detail::thread_entry
// NOLINTEND(misc-definitions-in-headers)
