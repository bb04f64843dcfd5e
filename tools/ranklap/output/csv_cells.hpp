// The cells of the CSV (RFC 4180) that `report` and `diff` write.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "text.hpp"

namespace ranklap::command {

// Returns a user's text as one cell. A spreadsheet would run a cell that starts like a formula, and
// takes one that starts with an apostrophe as text.
inline std::string csv_text(std::string_view text) {
  const std::string shown = printable(text);
  const std::size_t first = shown.find_first_not_of(' ');
  const bool like_formula = first != std::string::npos &&
                            std::string_view{"=+-@"}.find(shown[first]) != std::string_view::npos;
  std::string cell = like_formula ? "\"'" : "\"";
  for (const char c : shown) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

inline std::string csv_seconds(double ns) { return fixed(ns / 1e9, 9); }

// Returns a standard error in seconds, or an empty cell for an exact time.
inline std::string csv_error(double ns) { return ns < 0 ? "" : csv_seconds(ns); }

}  // namespace ranklap::command
