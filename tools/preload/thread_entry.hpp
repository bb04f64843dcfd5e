// For profile.samples, this tells the runtime of each new thread, and of what the program does with
// its signals. Each function here passes its call on to the C library's, whether or not it is set.
#pragma once

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <csignal>
#include <cstdlib>

#include <ranklap/runtime/client/calls.hpp>

// NOLINTBEGIN(misc-definitions-in-headers): only preload.cpp includes this
namespace ranklap::detail::thread_entry {

// It is null until the library's constructor has run.
inline std::atomic<const ThreadHooks*> hooks{nullptr};

// A NextFunction is the definition that one of this file's hides. Other libraries' constructors
// may call it before this one's has looked it up.
template <class Function>
class NextFunction {
 public:
  constexpr explicit NextFunction(const char* name) : name_(name) {}

  Function* get() noexcept {
    if (found_ == nullptr) found_ = reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name_));
    return found_;
  }

 private:
  const char* name_;
  std::atomic<Function*> found_{nullptr};
};

using ThreadFunction = void* (*)(void*);
using Disposition = void (*)(int);
using MaskChange = int(int, const sigset_t*, sigset_t*);

inline NextFunction<int(pthread_t*, const pthread_attr_t*, ThreadFunction, void*)> next_create{
    "pthread_create"};
inline NextFunction<MaskChange> next_thread_mask{"pthread_sigmask"};
inline NextFunction<MaskChange> next_process_mask{"sigprocmask"};
inline NextFunction<int(int, const struct sigaction*, struct sigaction*)> next_action{"sigaction"};
inline NextFunction<Disposition(int, Disposition)> next_signal{"signal"};

// The look-ups are done now, since a signal handler may be the first to need one.
inline void start() noexcept {
  next_thread_mask.get();
  next_process_mask.get();
  next_action.get();
  next_signal.get();
  hooks = client::call(&RuntimeTable::sample_all_threads);
}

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

inline int change_mask(NextFunction<MaskChange>& next, int how, const sigset_t* set,
                       sigset_t* previous) noexcept {
  const ThreadHooks* const known = hooks;
  if (known != nullptr && set != nullptr) known->before_mask_change(how, set);
  return next.get()(how, set, previous);
}

template <class Change>
auto change_action(int number, Change change) noexcept {
  const ThreadHooks* const known = hooks;
  if (known == nullptr) return change();
  decltype(change()) result{};
  auto run = [&] { result = change(); };
  known->change_action(
      number, [](void* work) { (*static_cast<decltype(run)*>(work))(); }, &run);
  return result;
}

// The assembler names keep these apart from the C library's declarations.
int wrap_pthread_create(pthread_t* thread, const pthread_attr_t* attributes, ThreadFunction function,
                        void* argument) noexcept __asm__("pthread_create");
int wrap_pthread_sigmask(int how, const sigset_t* set, sigset_t* previous) noexcept
    __asm__("pthread_sigmask");
int wrap_sigprocmask(int how, const sigset_t* set, sigset_t* previous) noexcept
    __asm__("sigprocmask");
int wrap_sigaction(int number, const struct sigaction* action, struct sigaction* previous) noexcept
    __asm__("sigaction");
Disposition wrap_signal(int number, Disposition disposition) noexcept __asm__("signal");

int wrap_pthread_create(pthread_t* thread, const pthread_attr_t* attributes, ThreadFunction function,
                        void* argument) noexcept {
  const ThreadHooks* const known = hooks;
  const bool is_sampling = known != nullptr && known->is_sampling();
  auto* start = is_sampling ? static_cast<ThreadStart*>(std::malloc(sizeof(ThreadStart))) : nullptr;
  if (start == nullptr) return next_create.get()(thread, attributes, function, argument);
  *start = {function, argument};
  const int error = next_create.get()(thread, attributes, run_sampled, start);
  if (error != 0) std::free(start);
  return error;
}

int wrap_pthread_sigmask(int how, const sigset_t* set, sigset_t* previous) noexcept {
  return change_mask(next_thread_mask, how, set, previous);
}

int wrap_sigprocmask(int how, const sigset_t* set, sigset_t* previous) noexcept {
  return change_mask(next_process_mask, how, set, previous);
}

int wrap_sigaction(int number, const struct sigaction* action, struct sigaction* previous) noexcept {
  const auto change = [=] { return next_action.get()(number, action, previous); };
  return action != nullptr ? change_action(number, change) : change();
}

Disposition wrap_signal(int number, Disposition disposition) noexcept {
  return change_action(number, [=] { return next_signal.get()(number, disposition); });
}

}  // namespace ranklap::detail::thread_entry
// NOLINTEND(misc-definitions-in-headers)
