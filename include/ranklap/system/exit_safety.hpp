// Decides whether ranklap may run its code at exit. Programs call exit() from signal handlers, and
// the interrupted code never resumes. If that code was the allocator's or ranklap's own, writing a
// report could wait for a lock for ever, or crash on data that was left half changed. The handler
// may also run on a stack that is too small for a report.
#pragma once

#include <unwind.h>

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <vector>

#include <ranklap/system/dynamic_linking.hpp>
#include <ranklap/system/guarded.hpp>

namespace ranklap::detail {

class ExitSafety {
 public:
  // The look-ups are done beforehand, since they may allocate. They go by name, because the address
  // of a function that an executable refers to may be that of a stub.
  ExitSafety() {
    for (const char* name : {"malloc", "free", "calloc", "realloc", "memalign", "aligned_alloc",
                             "posix_memalign", "malloc_trim", "fork"}) {
      if (void* function = global_symbol(name))
        entry_points_.push_back(reinterpret_cast<std::uintptr_t>(function));
    }
  }

  // Returns a line that says why the calling thread must not write reports, or null if it may.
  const char* obstacle() const noexcept {
    // This comes first, since unwinding needs stack too.
    if (is_on_small_signal_stack()) {
      return "ranklap: a signal handler called exit() on a small alternate stack, so no report "
             "could be written. Give sigaltstack 64 KiB, or exit from main.\n";
    }
    if (has_interrupted_allocator()) {
      return "ranklap: a signal handler called exit() while the program was allocating memory, so "
             "no report could be written. Let the handler set a flag, and exit from main.\n";
    }
    if (guarded_depth > 0) {
      return "ranklap: a handler called exit() in the middle of a call to ranklap, so no report "
             "could be written. Let the handler set a flag, and exit from main.\n";
    }
    return nullptr;
  }

 private:
  static bool is_on_small_signal_stack() noexcept {
    constexpr std::uintptr_t needed_for_report = 16384;
    stack_t stack{};
    if (::sigaltstack(nullptr, &stack) != 0 || (stack.ss_flags & SS_ONSTACK) == 0) return false;
    const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
    return here - reinterpret_cast<std::uintptr_t>(stack.ss_sp) < needed_for_report;
  }

  // This is the state of a search of the call stack, from exit() outwards.
  struct AllocatorSearch {
    const ExitSafety& self;
    int frames_left = 100;
    bool is_in_interrupted_code = false;
    bool found = false;
  };

  bool has_interrupted_allocator() const noexcept {
    AllocatorSearch search{*this};
    _Unwind_Backtrace(visit_frame, &search);
    return search.found;
  }

  static _Unwind_Reason_Code visit_frame(_Unwind_Context* frame, void* argument) noexcept {
    constexpr int deepest_in_allocator = 8;
    AllocatorSearch& search = *static_cast<AllocatorSearch*>(argument);
    int was_interrupted = 0;
    _Unwind_GetIPInfo(frame, &was_interrupted);
    if (was_interrupted != 0) {
      search.is_in_interrupted_code = true;
      search.frames_left = deepest_in_allocator;
    }
    search.found =
        search.is_in_interrupted_code && search.self.is_allocator(_Unwind_GetRegionStart(frame));
    return search.found || --search.frames_left == 0 ? _URC_END_OF_STACK : _URC_NO_REASON;
  }

  // An entry point that ends in a tail call leaves no frame. The internal functions that it calls
  // have no symbols, but in glibc they lie around malloc, which is first in the list.
  bool is_allocator(std::uintptr_t function) const noexcept {
    constexpr std::uintptr_t bytes_before = 24576;
    constexpr std::uintptr_t bytes_after = 4096;
    return std::count(entry_points_.begin(), entry_points_.end(), function) > 0 ||
           (!entry_points_.empty() && (entry_points_.front() - function < bytes_before ||
                                       function - entry_points_.front() < bytes_after));
  }

  std::vector<std::uintptr_t> entry_points_;  // These are the addresses of malloc and its like.
};

}  // namespace ranklap::detail
