// A thread of the program may have next to no room left on its stack. So ranklap's longer work and
// its signal handlers run on stacks of their own.
#pragma once

#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdint>

#include <ranklap/base/release.hpp>

namespace ranklap::detail {

// This is enough for all of ranklap's work. Only the pages that are used take memory.
inline constexpr std::size_t own_stack_size = std::size_t{1} << 20U;

// A stack below this size is too small to be sure of room for a signal or for a call of ranklap.
inline constexpr std::size_t small_stack_size = std::size_t{128} << 10U;

inline bool is_main_thread() noexcept { return ::syscall(SYS_gettid) == ::getpid(); }

// Returns the lowest address of a new stack, whose first page is a guard. It is null if that fails.
inline char* map_stack(std::size_t size) noexcept {
  void* const stack =
      ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (stack == MAP_FAILED) return nullptr;
  ::mprotect(stack, 1, PROT_NONE);
  return static_cast<char*>(stack);
}

// Calls function(argument) with the stack pointer at `top`. Its frame has a frame pointer, which
// leads an unwinder back to the thread's own stack.
[[gnu::noinline]] inline void call_on_stack(void (*function)(const void*), const void* argument,
                                            [[maybe_unused]] char* top) noexcept {
  const void* const frame = __builtin_frame_address(0);
  __asm__ volatile("" : : "r"(frame));
#if defined(__x86_64__)
  __asm__ volatile("mov %%rsp, %%rbx; mov %%rdx, %%rsp; call *%%rsi; mov %%rbx, %%rsp"
                   : "+D"(argument), "+S"(function), "+d"(top)
                   :
                   : "rax", "rbx", "rcx", "r8", "r9", "r10", "r11", "cc", "memory");
#elif defined(__aarch64__)
  register const void* x0 __asm__("x0") = argument;
  register void (*x1)(const void*) __asm__("x1") = function;
  register char* x2 __asm__("x2") = top;
  __asm__ volatile("mov x19, sp; mov sp, x2; blr x1; mov sp, x19"
                   : "+r"(x0), "+r"(x1), "+r"(x2)
                   :
                   : "x19", "x30", "cc", "memory");
#else
  function(argument);
#endif
}

struct StackRange {
  std::uintptr_t bottom;
  std::uintptr_t top;

  bool is_known() const noexcept { return top != 0; }

  // A coroutine's stack or a signal stack lies outside the range, and may be of any size.
  bool has_room_at(std::uintptr_t address) const noexcept {
    return address >= bottom + small_stack_size && address < top;
  }
};

inline thread_local StackRange thread_stack{0, 0};

// One of ranklap's own threads calls this, since finding its stack would allocate.
inline void assume_room_on_stack() noexcept { thread_stack = {0, UINTPTR_MAX}; }

inline StackRange find_thread_stack() noexcept {
  if (is_main_thread()) {
    rlimit limit{};
    ::getrlimit(RLIMIT_STACK, &limit);
    const std::uintptr_t top = ::getauxval(AT_RANDOM);  // These bytes lie above the first frame.
    return {top - std::min<std::uintptr_t>(limit.rlim_cur, top / 64), top};
  }
  void* bottom = nullptr;
  std::size_t size = 1;
  if (pthread_attr_t attributes; pthread_getattr_np(pthread_self(), &attributes) == 0) {
    pthread_attr_getstack(&attributes, &bottom, &size);
    pthread_attr_destroy(&attributes);
  }
  return {reinterpret_cast<std::uintptr_t>(bottom),
          reinterpret_cast<std::uintptr_t>(bottom) + size};
}

// A StackPool maps stacks of one size as they are needed, and keeps some for the next use. It is
// async-signal-safe.
template <std::size_t size, std::size_t most_kept>
class StackPool {
 public:
  // Runs `work`, which must not throw. Returns false, without running it, if memory has run out.
  template <class Work>
  static bool run(const Work& work) noexcept {
    char* stack = nullptr;
    for (std::size_t i = 0; i < most_kept && stack == nullptr; ++i)
      stack = idle_[i].exchange(nullptr);
    if (stack == nullptr) stack = map_stack(size);
    if (stack == nullptr) return false;
    // The compiler must assume that the call follows the ABI, and keep no value in a scratch
    // register.
    auto* const volatile call = call_on_stack;
    call([](const void* given) { (*static_cast<const Work*>(given))(); }, &work, stack + size);
    for (std::size_t i = 0; i < most_kept && stack != nullptr; ++i)
      stack = idle_[i].exchange(stack);
    if (stack != nullptr) ::munmap(stack, size);
    return true;
  }

 private:
  static inline std::array<std::atomic<char*>, most_kept> idle_{};
};

// Runs `work`, which must not throw, on a spare stack. Without memory for one, it uses the
// thread's.
template <class Work>
void on_spare_stack(const Work& work) noexcept {
  const StackRange own = thread_stack;
  const auto with_room = [&] {
    assume_room_on_stack();
    work();
  };
  if (!StackPool<own_stack_size, 1>::run(with_room)) work();
  thread_stack = own;
}

// Returns a handler that moves to a spare stack at once, since a signal stack of the program's may
// have room for the kernel's frame and little else. It keeps errno. Every signal must be blocked
// meanwhile, since the kernel takes the signal stack to be free.
template <void (*handler)(int, siginfo_t*, void*)>
auto handler_on_spare_stack() noexcept {
  void (*const volatile outer)(int, siginfo_t*, void*) = [](int number, siginfo_t* info,
                                                            void* context) {
    const int error = errno;
    const auto work = [&] {
      if (number != 0) handler(number, info, context);
    };
    if (!StackPool<small_stack_size, 256>::run(work)) work();
    errno = error;
  };
  // The dynamic linker takes kilobytes of stack to bind a function, so all are called once here.
  outer(0, nullptr, nullptr);
  return outer;
}

// Runs `work`, which must not throw, on a spare stack unless the thread's has room for it.
template <class Work>
void with_room_on_stack(const Work& work) noexcept {
  if (!thread_stack.is_known()) thread_stack = find_thread_stack();
  const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  thread_stack.has_room_at(here) ? work() : on_spare_stack(work);
}

// Returns SIZE_MAX if the thread is not on its signal stack.
inline std::size_t room_on_signal_stack() noexcept {
  stack_t stack{};
  if (::sigaltstack(nullptr, &stack) != 0 || (stack.ss_flags & SS_ONSTACK) == 0) return SIZE_MAX;
  return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) -
         reinterpret_cast<std::uintptr_t>(stack.ss_sp);
}

// Returns whether a signal's frame would fit below that stack pointer, by having the kernel write
// a word there. The calling thread must be on another stack.
inline bool can_grow_stack_at(std::uintptr_t pointer) noexcept {
  constexpr std::uintptr_t least_frame = 1024;
  const int error = errno;
  const bool fits = ::syscall(SYS_rt_sigpending, pointer - least_frame, _NSIG / 8) == 0;
  errno = error;
  return fits;
}

// A program may have hundreds of threads, whose stacks count against `ulimit -v`.
inline std::size_t size_of_extra_signal_stack() noexcept {
  rlimit limit{};
  ::getrlimit(RLIMIT_AS, &limit);
  return limit.rlim_cur == RLIM_INFINITY ? own_stack_size : small_stack_size;
}

// Gives the calling thread a stack for signal handlers until it ends, unless it has one. Handlers
// of the program's that ask for such a stack will use it too, so by default it is as large as the
// thread's. Only finding that size allocates.
inline void add_signal_stack(std::size_t size = 0) noexcept {
  constexpr std::size_t usual_stack_size = std::size_t{8} << 20U;
  static pthread_key_t key;
  static const bool has_key = pthread_key_create(&key, [](void* own) {
                                stack_t stack{};
                                ::sigaltstack(nullptr, &stack);
                                stack.ss_flags = SS_DISABLE;
                                const stack_t kept = *static_cast<stack_t*>(own);
                                if (stack.ss_sp == kept.ss_sp) ::sigaltstack(&stack, nullptr);
                                ::munmap(kept.ss_sp, kept.ss_size);
                              }) == 0;
  static thread_local stack_t own{};
  stack_t stack{};
  if (!has_key || own.ss_sp != nullptr || ::sigaltstack(nullptr, &stack) != 0 ||
      (stack.ss_flags & SS_DISABLE) == 0)
    return;
  if (size == 0) {
    const StackRange range = find_thread_stack();
    size = std::clamp(range.top - range.bottom, small_stack_size, usual_stack_size);
  }
  own = {map_stack(size), 0, size};
  if (own.ss_sp == nullptr) return;
  pthread_setspecific(key, &own);
  ::sigaltstack(&own, nullptr);
}

}  // namespace ranklap::detail
