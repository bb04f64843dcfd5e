// StableArray holds a sink's record for each lane, path or name. It grows without a lock and never
// moves an element, so one thread may read it while another extends it. Like a sink, it is never
// freed. Its memory comes from malloc, so an annotated operator new is safe.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>

#include <ranklap/base/release.hpp>

namespace ranklap::detail {

// The first 2^FirstBits elements are in the object itself, which spares the hot path a pointer to
// follow. Each further segment is as large as all before it.
template <class T, unsigned FirstBits>
class StableArray {
 public:
  // Returns null if at() has not yet allocated its segment. The acquire pairs with add_segment().
  [[gnu::always_inline]] T* find(std::uint32_t index) const noexcept {
    if (__builtin_expect(index < size_of(0), 1)) return first_ + index;
    const unsigned segment = segment_of(index);
    T* elements = segments_[segment].load(std::memory_order_acquire);
    return elements == nullptr ? nullptr : elements + (index - size_of(segment));
  }

  // Returns the element, value-initialised if it is new, or null if memory has run out.
  T* at(std::uint32_t index) noexcept {
    if (find(index) == nullptr) add_segment(segment_of(index));
    return find(index);
  }

 private:
  [[gnu::always_inline]] static constexpr std::size_t size_of(unsigned segment) noexcept {
    return std::size_t{1} << (FirstBits + segment);
  }

  [[gnu::always_inline]] static unsigned segment_of(std::uint32_t index) noexcept {
    return 31U - static_cast<unsigned>(__builtin_clz(index)) - FirstBits;
  }

  [[gnu::noinline]] void add_segment(unsigned segment) noexcept {
    constexpr std::size_t line = 128;  // Two threads' segments never share a cache line.
    const std::size_t bytes = (size_of(segment) * sizeof(T) + line - 1) / line * line;
    auto* elements = static_cast<T*>(std::aligned_alloc(line, bytes));
    if (elements == nullptr) return;
    std::uninitialized_value_construct_n(elements, size_of(segment));
    T* none = nullptr;
    if (!segments_[segment].compare_exchange_strong(none, elements, std::memory_order_acq_rel)) {
      std::free(elements);
    }
  }

  mutable T first_[std::size_t{1} << FirstBits]{};  // Even a const array has mutable elements.
  std::array<std::atomic<T*>, 32 - FirstBits> segments_{};
};

}  // namespace ranklap::detail
