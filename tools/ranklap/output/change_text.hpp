// Describes one Change in words and numbers.
#pragma once

#include <cmath>
#include <string>

#include "compare/diff.hpp"
#include "findings/paths.hpp"
#include "text.hpp"

namespace ranklap::command {

inline std::string with_sign(double value, unsigned decimals) {
  const std::string text = fixed(value, decimals);
  return text.front() == '-' || text == fixed(0, decimals) ? text : "+" + text;
}

inline std::string per_cent_text(const Change& change) {
  if (change.is_new() || change.is_gone()) return change.is_new() ? "new" : "gone";
  return change.a.mean > 0 ? with_sign(100 * change.amount() / change.a.mean, 1) + "%" : "";
}

// Returns text such as "7.00 s faster (-35.0%)".
inline std::string time_change_text(const Change& change) {
  if (change.amount() == 0) return "unchanged";
  const std::string per_cent = per_cent_text(change);
  const auto amount = static_cast<Nanoseconds>(std::round(std::fabs(change.amount())));
  return concat(
      {long_duration_text(amount), change.amount() > 0 ? " slower" : " faster",
       per_cent.empty() ? "" : concat({" (", per_cent, change.is_noise() ? ", noise)" : ")"})});
}

}  // namespace ranklap::command
