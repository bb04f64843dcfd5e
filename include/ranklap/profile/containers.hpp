// What many files do with containers, each in the one form that compiles quickest. Every
// user's build pays for each further member of a container that the runtime uses.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <map>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <ranklap/record/release.hpp>

namespace ranklap::detail {

// A container whose destructor and copies are compiled once, and not at each use.
template <class Container>
struct Outlined : Container {
  using Container::Container;
  Outlined() = default;
  [[gnu::noinline]] Outlined(const Outlined&) = default;
  Outlined(Outlined&&) noexcept = default;
  Outlined& operator=(Outlined other) noexcept {
    this->swap(other);
    return *this;
  }
  [[gnu::noinline]] ~Outlined() = default;
};

// As map[key].
template <class T>
[[gnu::noinline]] T& entry_of(std::map<std::string, T>& map, std::string_view key) {
  return map.emplace(std::string_view{key}, T{}).first->second;
}

// As std::sort, for elements that may be moved as bytes.
template <class T, class Less>
void sort_plain(T* first, std::size_t size, Less less) {
  static_assert(std::is_trivially_copy_constructible_v<T>);
  const auto compare = [](const void* left, const void* right, void* context) {
    const Less& is_less = *static_cast<const Less*>(context);
    const T& a = *static_cast<const T*>(left);
    const T& b = *static_cast<const T*>(right);
    return is_less(a, b) ? -1 : static_cast<int>(is_less(b, a));
  };
  if (size > 1) ::qsort_r(first, size, sizeof(T), compare, &less);
}

}  // namespace ranklap::detail
