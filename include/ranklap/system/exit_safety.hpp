// Decides whether ranklap may run its code at exit. Programs call exit() from signal handlers, and
// the interrupted code never resumes. If that code was the allocator's or ranklap's own, writing a
// report could wait for a lock for ever, or crash on data that was left half changed.
#pragma once

#include <unwind.h>

#include <algorithm>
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
        allocator_.push_back(reinterpret_cast<std::uintptr_t>(function));
    }
  }

  // Returns a line that says why the calling thread must not write reports, or null if it may.
  const char* obstacle() const noexcept {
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
  struct Walk {
    const ExitSafety& self;
    int frames_left = 100;
    bool is_below_handler = false;
    bool found = false;
  };

  bool has_interrupted_allocator() const noexcept {
    Walk walk{*this};
    _Unwind_Backtrace(visit_frame, &walk);
    return walk.found;
  }

  static _Unwind_Reason_Code visit_frame(_Unwind_Context* frame, void* argument) noexcept {
    constexpr int deepest_in_allocator = 8;
    Walk& walk = *static_cast<Walk*>(argument);
    int was_interrupted = 0;
    _Unwind_GetIPInfo(frame, &was_interrupted);
    if (was_interrupted != 0) {
      walk.is_below_handler = true;
      walk.frames_left = deepest_in_allocator;
    }
    walk.found = walk.is_below_handler && walk.self.is_allocator(_Unwind_GetRegionStart(frame));
    return walk.found || --walk.frames_left == 0 ? _URC_END_OF_STACK : _URC_NO_REASON;
  }

  // An entry point that ends in a tail call leaves no frame. The internal functions that it calls
  // have no symbols, but they lie just before the first entry point, malloc.
  bool is_allocator(std::uintptr_t function) const noexcept {
    constexpr std::uintptr_t size_of_internals = 24576;
    return std::count(allocator_.begin(), allocator_.end(), function) > 0 ||
           (!allocator_.empty() && allocator_.front() - function < size_of_internals);
  }

  std::vector<std::uintptr_t> allocator_;
};

}  // namespace ranklap::detail
