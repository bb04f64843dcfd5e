// A MappedVector takes its memory straight from the kernel. It serves ranklap's own threads: glibc
// gives a thread that calls malloc an arena of 64 MiB, which counts against `ulimit -v`.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdlib>
#include <new>
#include <vector>

#include <ranklap/base/memory_budget.hpp>

namespace ranklap::detail {

template <class T>
struct MappingAllocator {
  using value_type = T;  // NOLINT(readability-identifier-naming): the standard's name

  MappingAllocator() = default;
  template <class Other>
  MappingAllocator(const MappingAllocator<Other>& /*other*/) noexcept {}

  T* allocate(std::size_t count) {
    void* const memory = ::mmap(nullptr, count * sizeof(T), PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
#ifdef __cpp_exceptions
    if (memory == MAP_FAILED) throw std::bad_alloc{};
#endif
    memory_budget.add(count * sizeof(T));
    return static_cast<T*>(memory);
  }

  void deallocate(T* memory, std::size_t count) noexcept {
    memory_budget.give_back(count * sizeof(T));
    ::munmap(memory, count * sizeof(T));
  }

  bool operator==(const MappingAllocator& /*other*/) const noexcept { return true; }
  bool operator!=(const MappingAllocator& /*other*/) const noexcept { return false; }
};

template <class T>
using MappedVector = std::vector<T, MappingAllocator<T>>;

}  // namespace ranklap::detail
