// Tells whether a signal handler on this thread may have interrupted the allocator. It goes by the
// file that each frame lies in, so it needs to know nothing of any allocator's insides.
#pragma once

#include <dlfcn.h>
#include <unwind.h>

#include <cerrno>
#include <cstdint>
#include <cstring>

#include <ranklap/system/dynamic_linking.hpp>

namespace ranklap::detail {

// Returns null if it is not known, as in a static program.
inline const void* base_of_file_at(const void* address) noexcept {
  Dl_info file{};
  return dladdr(address, &file) != 0 ? file.dli_fbase : nullptr;
}

// These are the files of malloc and of the C library, whose allocator another one may build on. The
// runtime finds them as it starts, since a look-up may allocate.
inline const void* mallocs_file = nullptr;
inline const void* libcs_file = nullptr;

inline void find_allocators() noexcept {
  libcs_file = base_of_file_at(global_symbol("gnu_get_libc_version"));
  mallocs_file = base_of_file_at(global_symbol("malloc"));
  // An executable that only refers to malloc may have a stub of that name, which misleads.
  if (mallocs_file != base_of_file_at(global_symbol("calloc"))) mallocs_file = nullptr;
}

// Returns whether the signal has cut a sleep short, which the C library's allocator never takes.
inline bool has_cut_sleep_short(_Unwind_Context* frame,
                                [[maybe_unused]] const char* next) noexcept {
  if (static_cast<std::intptr_t>(_Unwind_GetGR(frame, 0)) != -EINTR) return false;
#if defined(__x86_64__)
  return std::memcmp(next - 2, "\x0f\x05", 2) == 0;  // syscall
#elif defined(__aarch64__)
  return std::memcmp(next - 4, "\x01\x00\x00\xd4", 4) == 0;  // svc #0
#else
  return false;
#endif
}

inline bool may_have_interrupted_allocator() noexcept {
  struct Search {
    bool is_interrupted = false;  // from this frame on
    bool was_asleep = false;
    int frames_beyond = -1;  // so many frames have followed one of the allocator's file
    bool is_complete = false;
  } search;
  const auto visit = [](_Unwind_Context* frame, void* argument) {
    Search& self = *static_cast<Search*>(argument);
    int is_interrupted = 0;
    const auto* const next = reinterpret_cast<char*>(_Unwind_GetIPInfo(frame, &is_interrupted));
    self.is_complete = next == nullptr;
    self.is_interrupted |= is_interrupted != 0;
    if (!self.is_interrupted || next == nullptr) return _URC_NO_REASON;
    const void* const file = base_of_file_at(next);
    if (is_interrupted != 0) self.was_asleep = has_cut_sleep_short(frame, next);
    const bool is_allocators = file == libcs_file ? !self.was_asleep : file == mallocs_file;
    if (self.frames_beyond > 0 || (self.frames_beyond == 0 && !is_allocators)) ++self.frames_beyond;
    if (self.frames_beyond < 0 && is_allocators) self.frames_beyond = 0;
    return _URC_NO_REASON;
  };
  _Unwind_Backtrace(visit, &search);
  // The C library also calls main and starts threads, but then at most _start lies beyond it.
  return search.is_interrupted &&
         (mallocs_file == nullptr || !search.is_complete || search.frames_beyond > 1);
}

}  // namespace ranklap::detail
