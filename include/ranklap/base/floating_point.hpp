// These test numbers by their bits, since the runtime may be compiled with -ffast-math. They also
// spare the public headers <cmath>, which is a tenth of a small program's build time.
#pragma once

#include <cstdint>
#include <cstring>

#include <ranklap/base/release.hpp>

namespace ranklap::detail {

inline std::uint64_t bits_of(double number) noexcept {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &number, sizeof bits);
  return bits;
}

inline double from_bits(std::uint64_t bits) noexcept {
  double number = 0;
  std::memcpy(&number, &bits, sizeof number);
  return number;
}

inline bool is_finite(double number) noexcept { return (bits_of(number) >> 52U & 0x7ffU) != 0x7ff; }

}  // namespace ranklap::detail
