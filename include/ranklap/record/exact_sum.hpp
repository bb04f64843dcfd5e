// Adds doubles with integer arithmetic alone. That raises none of the program's floating-point
// flags, and is quicker than saving and restoring them.
#pragma once

#include <cstdint>

#include <ranklap/base/floating_point.hpp>
#include <ranklap/record/call_tree.hpp>

namespace ranklap::detail {

// One thread adds, and any may read. The words are relaxed, so a reader may miss a carry that is
// under way.
class ExactSum {
 public:
  // `amount` is from +0 to 2^63.
  [[gnu::always_inline]] void add(double amount) noexcept {
    const std::uint64_t bits = bits_of(amount);
    const int exponent = static_cast<int>(bits >> 52U) - 1023;
    const std::uint64_t digits = bits << 11U | std::uint64_t{1} << 63U;
    std::uint64_t whole = 0;
    if (__builtin_expect(exponent >= 0, 1)) {
      whole = digits >> (63 - exponent);
      const std::uint64_t fraction = bits << 12U << exponent;
      if (__builtin_expect(fraction != 0, 0)) whole += add_with_carry(fraction_, fraction);
    } else if (bits != 0) {
      // A tiny amount counts as one unit, since a report tells a tiny total from none.
      whole = add_with_carry(fraction_, exponent >= -64 ? digits >> (-1 - exponent) : 1);
    }
    if (__builtin_expect(add_with_carry(whole_, whole) != 0, 0)) add_with_carry(overflows_, 1);
  }

  double value() const noexcept {
    return static_cast<double>(relaxed(overflows_)) * 0x1p64 +
           static_cast<double>(relaxed(whole_)) + static_cast<double>(relaxed(fraction_)) * 0x1p-64;
  }

 private:
  [[gnu::always_inline]] static unsigned add_with_carry(std::uint64_t& word,
                                                        std::uint64_t amount) noexcept {
    std::uint64_t sum = 0;
    const bool carries = __builtin_add_overflow(relaxed(word), amount, &sum);
    set_relaxed(word, sum);
    return carries ? 1 : 0;
  }

  std::uint64_t fraction_ = 0;  // in units of 2^-64
  std::uint64_t whole_ = 0;
  std::uint64_t overflows_ = 0;  // of whole_
};

}  // namespace ranklap::detail
