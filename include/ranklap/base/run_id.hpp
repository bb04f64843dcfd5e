// A run_id names one launch of a program. It has the form JOB#TAG if every rank is known to have
// the same one. Any other form is a guess, which may differ between the hosts of one launch.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <ranklap/base/utf8.hpp>

namespace ranklap::detail {

inline constexpr unsigned tag_digits = 10;

inline std::string short_hash(std::string_view text) {
  const std::uint64_t hash = portable_hash(text);
  std::string digits;
  append_hex(digits, hash ^ (hash >> (4 * tag_digits)), tag_digits);
  return digits;
}

// A sum of restart segments has their ids, joined by "+", and is no launch.
inline bool is_exact_run_id(std::string_view run_id) {
  return run_id.size() > tag_digits && run_id[run_id.size() - tag_digits - 1] == '#' &&
         run_id.find_first_not_of("0123456789abcdef", run_id.size() - tag_digits) ==
             std::string_view::npos &&
         run_id.find('+') == std::string_view::npos;
}

// Returns the short name that a launch has in file names, and for the command's --launch.
inline std::string launch_tag(std::string_view run_id) {
  return is_exact_run_id(run_id) ? std::string{run_id.substr(run_id.size() - tag_digits)}
                                 : short_hash(run_id);
}

}  // namespace ranklap::detail
