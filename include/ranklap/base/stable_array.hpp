// StableArray holds a sink's record for each lane, path or name. It grows without a lock and never
// moves an element, so one thread may read it while another extends it. Its memory comes from
// the budget, so an annotated operator new is safe.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>

#include <ranklap/base/memory_budget.hpp>

namespace ranklap::detail {

// The first 2^FirstBits elements are in the object itself, which spares the hot path a pointer to
// follow. Each further segment is as large as all before it.
template <class T, unsigned FirstBits>
class StableArray {
 public:
  static_assert(std::is_trivially_destructible_v<T>);

  StableArray() = default;
  StableArray(const StableArray&) = delete;
  StableArray& operator=(const StableArray&) = delete;
  ~StableArray() {
    for (unsigned segment = 0; segment < segments_.size(); ++segment)
      memory_budget.deallocate(segments_[segment].load(), size_of(segment) * sizeof(T));
  }

  // Returns whether `test` holds for any element, including those that at() has never returned.
  template <class Test>
  bool any_of(const Test& test) const noexcept {
    bool found = std::any_of(first_, first_ + size_of(0), test);
    for (unsigned segment = 0; !found && segment < segments_.size(); ++segment) {
      const T* elements = segments_[segment].load(std::memory_order_acquire);
      found = elements != nullptr && std::any_of(elements, elements + size_of(segment), test);
    }
    return found;
  }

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
    const std::size_t bytes = size_of(segment) * sizeof(T);
    auto* elements = static_cast<T*>(memory_budget.allocate(bytes, Priority::high));
    if (elements == nullptr) return;
    std::uninitialized_value_construct_n(elements, size_of(segment));
    T* none = nullptr;
    if (!segments_[segment].compare_exchange_strong(none, elements, std::memory_order_acq_rel)) {
      memory_budget.deallocate(elements, bytes);
    }
  }

  mutable T first_[std::size_t{1} << FirstBits]{};  // mutable as the later segments are
  std::array<std::atomic<T*>, 32 - FirstBits> segments_{};
};

}  // namespace ranklap::detail
