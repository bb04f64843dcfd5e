// Checks the text that a user has given as an option's value, and explains what is wrong with it.
#pragma once

#include <string>

#include <ranklap/config/option.hpp>

namespace ranklap::detail {

// Describes what a value of the option's type looks like.
inline std::string example_of(const OptionInfo& option) {
  switch (option.type) {
    case ValueType::flag:
      return "true or false";
    case ValueType::text:
      return "a name";
    case ValueType::choice:
      return concat({"one of ", option.choices});
    case ValueType::path:
    case ValueType::destination:
      return "a path";
    case ValueType::count:
      return "a whole number";
    case ValueType::positive_count:
      return "a whole number above 0";
    case ValueType::duration:
    case ValueType::duration_or_off:
      return "a time such as 500ms, 30s or 10m";
    case ValueType::bytes:
      return "a size such as 64MiB";
    case ValueType::share:
      return "a share such as 1%";
    case ValueType::ranges:
      return "numbers such as \"0-3,8\"";
    case ValueType::communicator:
      return "world, or ranks such as 0-63";
    case ValueType::patterns:
      return "names, match(...), startswith(...) or regex(...)";
    case ValueType::pairs:
      return "key=value pairs in parentheses";
  }
  return {};
}

inline bool has_valid_syntax(const OptionInfo& option, const std::string& value) {
  switch (option.type) {
    case ValueType::flag:
      return parse_flag(value).has_value();
    case ValueType::choice:
      return is_one_of(value, option.choices);
    case ValueType::count:
      return parse_count(value).has_value();
    case ValueType::positive_count:
      return parse_count(value).value_or(0) > 0;
    case ValueType::duration:
      return parse_duration(value).has_value();
    case ValueType::duration_or_off:
      return parse_duration(value).has_value() || parse_flag(value) == false;
    case ValueType::bytes:
      return parse_bytes(value).has_value();
    case ValueType::share:
      return parse_share(value).has_value();
    case ValueType::ranges:
      return parse_ranges(value).has_value();
    case ValueType::communicator:
      return value == "world" || parse_ranges(value).has_value();
    default:
      return !trimmed(value).empty() && value.find('\0') == std::string::npos;
  }
}

// Returns why `value` is not valid for `option`, or an empty string if it is valid.
inline std::string value_error(const OptionInfo& option, const std::string& value) {
  std::string error;
  if (!has_valid_syntax(option, value)) {
    error = concat({"expected ", example_of(option), "."});
    if (option.type == ValueType::choice)
      error += did_you_mean(nearest_word(value, split(option.choices, '|')));
    if (option.type == ValueType::flag)
      error += did_you_mean(nearest_word(value, {"true", "false"}));
  } else if (option.range_error != nullptr) {
    if (const char* why = option.range_error(value)) error = why;
  } else if (option.type == ValueType::path || option.type == ValueType::destination) {
    error = parse_path(value).error;
  } else if (option.type == ValueType::patterns) {
    error = parse_patterns(value).error;
  } else if (option.type == ValueType::pairs) {
    error = parse_pairs(value).error;
  }
  if (error.empty()) return error;
  return concat({"bad value ", in_quotes(value.substr(0, 80)), " for ", option.name, ": ", error});
}

}  // namespace ranklap::detail
