// Lets ranklap go on when the system has no more memory for the process.
#pragma once

#include <sys/mman.h>

#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <memory>
#include <new>

#include <ranklap/base/release.hpp>

namespace ranklap::detail {

// Runs `work`, and returns false if memory ran out or that many more bytes were not to be had
// meanwhile. Unlike guarded(), it prints nothing, since the caller says what is missing.
template <class Work>
[[nodiscard]] bool try_with_memory(const Work& work, std::size_t spare = 0) {
  // Without volatile, compilers remove the call.
  void* volatile memory = spare == 0 ? nullptr : std::malloc(spare);
  const std::unique_ptr<void, void (*)(void*)> held{memory, std::free};
  if (spare != 0 && held == nullptr) return false;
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

inline bool can_allocate(std::size_t bytes) {
  return try_with_memory([] {}, bytes);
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
