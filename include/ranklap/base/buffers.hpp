// Memory for the large lists and texts of a flush, which is much of what a flush costs.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>

#include <ranklap/base/release.hpp>

namespace ranklap::detail {

// Fresh pages cost half as much when asked for together. Before Linux 5.14 this does nothing.
inline void map_pages(const void* first, std::size_t bytes) noexcept {
  constexpr int populate_write = 23;  // MADV_POPULATE_WRITE, which older C libraries do not name
  if (bytes < 65536) return;
  const auto address = reinterpret_cast<std::uintptr_t>(first);
  const std::uintptr_t offset = address % static_cast<std::uintptr_t>(::getpagesize());
  ::madvise(reinterpret_cast<void*>(address - offset), offset + bytes, populate_write);
}

// For room that will be filled at once.
template <class Container>
void reserve_mapped(Container& container, std::size_t size) {
  container.reserve(size);
  map_pages(container.data(), size * sizeof *container.data());
}

template <class Container>
void resize_mapped(Container& container, std::size_t size) {
  reserve_mapped(container, size);
  container.resize(size);
}

// A string that is written a few bytes at a time, with no call for each.
class Bytes {
 public:
  Bytes() = default;
  Bytes(const Bytes& other) { append(other.view().data(), other.view().size()); }
  Bytes& operator=(const Bytes&) = delete;

  // Write up to `size` bytes at the result, and give their end to keep().
  char* room_for(std::size_t size) {
    if (static_cast<std::size_t>(end_ - next_) < size) grow(size);
    return next_;
  }

  void keep(char* end) { next_ = end; }

  void append(const void* data, std::size_t size) {
    keep(static_cast<char*>(std::memcpy(room_for(size), data, size)) + size);
  }

  std::string_view view() const {
    return {bytes_.data(), static_cast<std::size_t>(next_ - bytes_.data())};
  }

  std::string take() && {
    bytes_.resize(view().size());
    return std::move(bytes_);
  }

 private:
  void grow(std::size_t more) {
    const std::size_t used = view().size();
    const std::size_t size = 2 * used + more + 64;
    resize_mapped(bytes_, size);
    next_ = bytes_.data() + used;
    end_ = bytes_.data() + size;
  }

  std::string bytes_;
  char* next_ = bytes_.data();
  char* end_ = next_;
};

}  // namespace ranklap::detail
