// Allocates the large lists and texts of a flush, whose page faults are much of a flush's cost.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>

#include <ranklap/base/release.hpp>

namespace ranklap::detail {

// Faults in fresh pages with one call, which halves their cost. It does nothing before Linux 5.14.
inline void map_pages(const void* first, std::size_t bytes) noexcept {
  constexpr int populate_write = 23;  // Older C libraries lack MADV_POPULATE_WRITE.
  const auto page = static_cast<std::size_t>(::getpagesize());
  if (bytes < 16 * page) return;
  const std::size_t offset = reinterpret_cast<std::uintptr_t>(first) % page;
  char* const start = const_cast<char*>(static_cast<const char*>(first)) - offset;
  // Memory that is used again needs no faults, and to walk its pages would take long. The heap
  // grows at its end, and malloc itself may have written to the very last page.
  unsigned char residence = 0;
  if (::mincore(start + (bytes / page - 2) * page, 1, &residence) == 0 && (residence & 1U) != 0)
    return;
  // glibc gives a block of this size a new mapping each time, so the advice ends with the block.
  if (bytes >= std::size_t{32} << 20U) ::madvise(start, offset + bytes, MADV_HUGEPAGE);
  ::madvise(start, offset + bytes, populate_write);
}

// Reserves memory that the caller is about to fill completely.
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

// ByteBuffer is a growing string whose small appends are inlined.
class ByteBuffer {
 public:
  ByteBuffer() = default;
  ByteBuffer(const ByteBuffer& other) { append(other.view().data(), other.view().size()); }
  ByteBuffer& operator=(const ByteBuffer&) = delete;

  // Returns where to write up to `size` bytes. Pass the end of what was written to commit().
  char* prepare(std::size_t size) {
    if (static_cast<std::size_t>(end_ - next_) < size) grow(size);
    return next_;
  }

  void commit(char* end) { next_ = end; }

  void clear() { next_ = bytes_.data(); }

  void append(const void* data, std::size_t size) {
    commit(static_cast<char*>(std::memcpy(prepare(size), data, size)) + size);
  }

  std::string_view view() const {
    return {bytes_.data(), static_cast<std::size_t>(next_ - bytes_.data())};
  }

  std::string take() && {
    bytes_.resize(view().size());
    return std::move(bytes_);
  }

 private:
  [[gnu::noinline]] void grow(std::size_t more) {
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

// The lambda keeps this sort apart from the program's own sorts of the same type. The linker keeps
// one copy of each, and the runtime's is optimised less.
template <class List>
void sort_values(List& list) {
  std::sort(list.begin(), list.end(), [](const auto& a, const auto& b) { return a < b; });
}

}  // namespace ranklap::detail
