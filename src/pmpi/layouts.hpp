// A Layout says where the floating-point numbers of a datatype lie, and searches them for NaNs. It
// outlives its datatype, which a program may free while a receive is pending. The search compares
// bits, so it raises no floating-point flag and works under -ffast-math.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <vector>

#include "call_arguments.hpp"

#pragma GCC visibility push(hidden)
namespace ranklap::detail {

struct Layout {
  // A run is `count` blocks that lie `stride` bytes apart. Each has `length` elements of `part`.
  struct Run {
    std::int64_t offset;
    std::int64_t length;
    std::shared_ptr<const Layout> part;
    std::int64_t count = 1;
    std::int64_t stride = 0;
  };

  void add(const Run& run) {
    if (run.length <= 0 || run.count <= 0 || run.part->size == 0) return;
    const std::int64_t blocks = (run.count - 1) * run.stride;
    const std::int64_t elements = (run.length - 1) * run.part->extent;
    constexpr std::int64_t zero = 0;
    low = std::min(low,
                   run.offset + run.part->low + std::min(blocks, zero) + std::min(elements, zero));
    high = std::max(
        high, run.offset + run.part->high + std::max(blocks, zero) + std::max(elements, zero));
    size += run.count * run.length * run.part->size;
    has_numbers |= run.part->has_numbers;
    is_opaque |= run.part->is_opaque;
    has_bytes |= run.part->has_bytes;
    Run* const last = runs.empty() ? nullptr : &runs.back();
    if (last == nullptr || last->part != run.part || last->count > 1 || run.count > 1 ||
        last->offset + last->length * run.part->extent != run.offset)
      return runs.push_back(run);
    last->length += run.length;
  }

  bool is_dense() const { return runs.empty() && number_bytes == extent; }

  std::int64_t size = 0;  // in a message
  std::int64_t extent = 0;
  std::int64_t low = INT64_MAX;  // the offset of its lowest byte
  std::int64_t high = INT64_MIN;
  std::vector<Run> runs;          // in the order of a message; none in a predefined type
  std::int64_t number_bytes = 0;  // a predefined type begins with these
  std::int64_t width = 0;         // of one number, or 1 for bytes and text
  bool is_x87 = false;
  bool has_numbers = false;
  bool is_opaque = false;  // it may hold numbers that cannot be found
  bool has_bytes = false;  // MPI_BYTE or MPI_PACKED
};

// A search finds NaNs, and with a margin also the numbers within 2^margin of overflowing.
class NumberSearch {
 public:
  NumberSearch(std::int64_t bytes, unsigned margin, bool skips_integers)
      : bytes_left_(bytes), margin_(margin), skips_integers_(skips_integers) {}

  // Returns whether it has passed an integer or a byte that could be part of a NaN.
  bool is_in_doubt() const { return is_in_doubt_; }

  // NOLINTNEXTLINE(misc-no-recursion): as deep as the program has nested its types
  bool finds_in(const Layout& type, Word address, std::int64_t count) {
    if (!type.has_numbers || type.is_dense())
      return finds_in_numbers(type, address, count * type.number_bytes, count * type.size);
    for (; count > 0 && bytes_left_ > 0; --count, address += to_word(type.extent)) {
      if (type.runs.empty() && finds_in_numbers(type, address, type.number_bytes, type.size))
        return true;
      for (const Layout::Run& run : type.runs) {
        for (std::int64_t i = 0; i < run.count && bytes_left_ > 0; ++i) {
          if (finds_in(*run.part, address + to_word(run.offset + i * run.stride), run.length))
            return true;
        }
      }
    }
    return false;
  }

 private:
  template <class T>
  [[gnu::always_inline]] static T load(Word address) {
    T value;
    std::memcpy(&value, from_word<const void*>(address), sizeof value);
    return value;
  }

  // Adding `gap` carries into the sign bit of exactly those magnitudes that are above `most`.
  template <class Bits>
  bool any_above(Bits most, Word begin, Word end) {
    using Vector [[gnu::vector_size(16)]] = Bits;
    constexpr Bits magnitude = ~Bits{0} >> 1U;
    const Bits gap = magnitude - most;
    Vector carries{};
    Word at = begin;
    for (; at + 64 <= end; at += 64) {
      carries |=
          ((load<Vector>(at) & magnitude) + gap) | ((load<Vector>(at + 16) & magnitude) + gap) |
          ((load<Vector>(at + 32) & magnitude) + gap) | ((load<Vector>(at + 48) & magnitude) + gap);
    }
    Bits carry = 0;
    for (std::size_t i = 0; i < sizeof(Vector) / sizeof(Bits); ++i) carry |= carries[i];
    for (at = carry > magnitude ? begin : at; at + sizeof(Bits) <= end; at += sizeof(Bits)) {
      const Bits bits = load<Bits>(at);
      if ((bits & magnitude) <= most) continue;
      // Healthy programs send uninitialised memory, in which a small negative integer reads as a
      // NaN. Arithmetic never makes these bits, but a program may set them all to mark a value.
      const bool is_integer = ~bits != 0 && ~bits >> (8 * sizeof(Bits) - 16) == 0;
      if (!is_integer || !skips_integers_) return true;
      is_in_doubt_ = true;
    }
    return false;
  }

  bool finds_in_numbers(const Layout& type, Word at, std::int64_t bytes, std::int64_t size) {
    const Word end = at + to_word(std::clamp<std::int64_t>(bytes_left_, 0, bytes));
    bytes_left_ -= size;
    if (type.width == 4) return any_above<std::uint32_t>((0xffU - margin_) << 23U, at, end);
    if (type.width == 8) return any_above(std::uint64_t{0x7ffU - margin_} << 52U, at, end);
    if (type.width == 1) {
      // Every NaN has one of these bytes, and text has neither.
      for (const int byte : {0x7f, 0xff})
        is_in_doubt_ = is_in_doubt_ || std::memchr(from_word<void*>(at), byte, end - at) != nullptr;
      return false;
    }
    for (; at + 16 <= end; at += 16) {
      const auto low = load<std::uint64_t>(at);
      const std::uint64_t high = load<std::uint64_t>(at + 8) << (type.is_x87 ? 49U : 1U);
      const std::uint64_t rest = low << (type.is_x87 ? 1U : 0U) != 0 ? 1 : 0;
      if ((high | rest) > std::uint64_t{0x7fffU - margin_} << 49U) return true;
    }
    return false;
  }

  std::int64_t bytes_left_;  // of the message
  unsigned margin_;
  bool skips_integers_;
  bool is_in_doubt_ = false;
};

}  // namespace ranklap::detail
#pragma GCC visibility pop
