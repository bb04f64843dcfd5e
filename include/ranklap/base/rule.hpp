// The rules by which the values of a metric are combined.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include <ranklap/base/release.hpp>

namespace ranklap {

// Rule says how the values of a metric combine: over a rank's threads, over regions that are shown
// as one, and over ranks.
enum class Rule : unsigned char {
  sum,  // as for bytes sent
  max,  // as for peak memory
};

namespace detail {

inline constexpr std::array<std::string_view, 2> rule_names = {"sum", "max"};

inline std::string_view name_of(Rule rule) { return rule_names[rule == Rule::sum ? 0 : 1]; }

template <class Number>
Number apply(Rule rule, Number first, Number second) {
  return rule == Rule::sum ? first + second : std::max(first, second);
}

}  // namespace detail
}  // namespace ranklap
