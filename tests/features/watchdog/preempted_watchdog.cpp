// Preloaded, this acts out a busy host: the watchdog's new thread runs before the thread that
// started it, and then loses its core just as it begins to install the signal handlers.
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>

namespace {

std::atomic<bool> is_preempted{false};

template <class Function>
Function* next(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.
extern "C" int sigaction(int number, const struct sigaction* action,
                         struct sigaction* previous) noexcept {
  static auto* const real = next<decltype(sigaction)>("sigaction");
  if (gettid() != getpid() && !is_preempted.exchange(true)) {
    std::fputs("preempted\n", stderr);
    usleep(300'000);
  }
  return real(number, action, previous);
}

extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                              void* (*run)(void*), void* argument) noexcept {
  static auto* const real = next<decltype(pthread_create)>("pthread_create");
  const int error = real(thread, attributes, run, argument);
  while (error == 0 && gettid() == getpid() && !is_preempted) usleep(1000);
  return error;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
