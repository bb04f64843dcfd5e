// Formats times and sizes for people to read.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>

#include <ranklap/base/text.hpp>

namespace ranklap {

using Nanoseconds = std::int64_t;

namespace detail {

inline constexpr Nanoseconds one_second = 1'000'000'000;

// Formats a time in the unit that suits it: "850 ns", "12.4 ms", "3.10 s".
inline std::string duration_text(double ns) {
  const auto in = [&](double unit, unsigned decimals, const char* name) {
    return concat({Numeral{ns / unit, decimals}.text(), name});
  };
  if (std::abs(ns) < 1e3) return in(1, 0, " ns");
  if (std::abs(ns) < 1e6) return in(1e3, 1, " us");
  return std::abs(ns) < 1e9 ? in(1e6, 1, " ms") : in(1e9, 2, " s");
}

// Runs and hangs last minutes and hours, which nobody wants to read in seconds. Headings and
// sentences use this, while a table's cells stay in seconds so that they can be compared.
template <class Number>
std::string long_duration_text(Number ns) {
  const auto seconds = static_cast<std::int64_t>(std::min(static_cast<double>(ns) / 1e9, 1e18));
  if (seconds < 120) return duration_text(static_cast<double>(ns));
  if (seconds < 7200) return concat({seconds / 60, " min ", seconds % 60, " s"});
  return concat({seconds / 3600, " h ", seconds / 60 % 60, " min"});
}

inline std::string bytes_text(double bytes) {
  if (bytes < 1024) return concat({Numeral{bytes, 0}.text(), " B"});
  const std::array<std::string_view, 5> units = {" KiB", " MiB", " GiB", " TiB", " PiB"};
  std::size_t unit = 0;
  for (bytes /= 1024; bytes >= 1024 && unit + 1 < units.size(); bytes /= 1024) ++unit;
  return concat({Numeral{bytes, 1}.text(), units[unit]});
}

}  // namespace detail
}  // namespace ranklap
