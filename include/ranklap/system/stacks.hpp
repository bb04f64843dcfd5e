// A thread of the program may have next to no room left on its stack. So ranklap's longer work and
// its signal handlers run on stacks of their own.
#pragma once

#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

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

// Runs `work`, which must not throw, on a new stack. Without memory for one, it uses the thread's.
template <class Work>
void on_new_stack(const Work& work) noexcept {
  char* const stack = map_stack(own_stack_size);
  if (stack == nullptr) return work();
  // The compiler must assume that the call follows the ABI, and keep no value in a scratch
  // register.
  auto* const volatile call = call_on_stack;
  call([](const void* given) { (*static_cast<const Work*>(given))(); }, &work,
       stack + own_stack_size);
  ::munmap(stack, own_stack_size);
}

// This is the lowest address of the thread's stack, once it is known. It is 1 for a thread whose
// stack is taken to be large: the main one, and ranklap's own.
inline thread_local std::uintptr_t stack_bottom = 0;

inline void mark_stack_as_large() noexcept { stack_bottom = 1; }

// Runs `work`, which must not throw, on a new stack if the thread is near the end of its own.
template <class Work>
void with_room_on_stack(const Work& work) noexcept {
  if (stack_bottom == 0) {
    mark_stack_as_large();
    // Asking takes some kilobytes of stack itself.
    const auto ask = [] {
      pthread_attr_t attributes;
      if (pthread_getattr_np(pthread_self(), &attributes) != 0) return;
      void* bottom = nullptr;
      std::size_t size = 0;
      pthread_attr_getstack(&attributes, &bottom, &size);
      pthread_attr_destroy(&attributes);
      stack_bottom = reinterpret_cast<std::uintptr_t>(bottom);
    };
    if (!is_main_thread()) on_new_stack(ask);
  }
  const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  here - stack_bottom < small_stack_size ? on_new_stack(work) : work();
}

// Gives the calling thread a stack for signal handlers until it ends, unless it has one. Handlers
// of the program's that ask for such a stack will use it too.
inline void add_signal_stack(std::size_t size) noexcept {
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
  own = {map_stack(size), 0, size};
  if (own.ss_sp == nullptr) return;
  pthread_setspecific(key, &own);
  ::sigaltstack(&own, nullptr);
}

}  // namespace ranklap::detail
