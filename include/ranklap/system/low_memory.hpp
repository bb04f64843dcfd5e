// Lets ranklap go on when the system has no more memory for the process.
#pragma once

#include <sys/mman.h>

#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <new>

#include <ranklap/base/release.hpp>

namespace ranklap::detail {

// Runs `work`, and returns false if it ran out of memory. Unlike guarded(), it prints nothing,
// since the caller will try again with less or report what is missing.
template <class Work>
[[nodiscard]] bool has_memory_for(const Work& work) {
#ifdef __cpp_exceptions
  try {
    work();
  } catch (const std::bad_alloc&) {
    return false;
  }
#else
  work();
#endif
  return true;
}

inline bool can_allocate(std::size_t bytes) noexcept {
  void* volatile memory = std::malloc(bytes);  // Without volatile, compilers remove the call.
  const bool got_it = memory != nullptr;
  std::free(memory);
  return got_it;
}

// Also returns false if `work` leaves too little for the small allocations that follow any large
// step, such as those of a file's name or of a message to another rank.
template <class Work>
[[nodiscard]] bool has_memory_to_spare_after(const Work& work) {
  return has_memory_for(work) && can_allocate(100'000);
}

// The reserve is address space that ranklap holds and never touches, so it is not resident.
// Releasing it lets a short report be written even if the program has used up all that its limits
// allow.
class MemoryReserve {
 public:
  // The reserve is released while any of these exists.
  struct InUse {
    InUse() noexcept {
      ++users_;
      if (void* held = held_.exchange(nullptr)) ::munmap(held, size);
    }
    InUse(const InUse&) = delete;
    InUse& operator=(const InUse&) = delete;
    ~InUse() {
      --users_;
      set_aside();
    }
  };

  static void set_aside() noexcept {
    if (held_ != nullptr || users_ != 0) return;
    void* fresh = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void* none = nullptr;
    if (fresh != MAP_FAILED && !held_.compare_exchange_strong(none, fresh)) ::munmap(fresh, size);
  }

 private:
  static constexpr std::size_t size = std::size_t{4} << 20U;
  static inline std::atomic<void*> held_{nullptr};
  static inline std::atomic<int> users_{0};
};

}  // namespace ranklap::detail
