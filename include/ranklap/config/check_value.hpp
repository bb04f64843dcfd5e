// Checks the text that a user has given as an option's value, and explains what is wrong with it.
#pragma once

#include <string>
#include <string_view>

#include <ranklap/config/option.hpp>

namespace ranklap::detail {

struct SyntaxCheck {
  std::string expected;  // what a value of the option's type looks like
  bool is_valid;
};

inline SyntaxCheck check_syntax(const OptionInfo& option, std::string_view value) {
  const bool is_text = !trimmed(value).empty() && value.find('\0') == std::string_view::npos;
  switch (option.type) {
    case ValueType::flag:
      return {"true or false", parse_flag(value).has_value()};
    case ValueType::text:
      return {"a name", is_text};
    case ValueType::choice:
      return {concat({"one of ", option.choices}), is_one_of(value, option.choices)};
    case ValueType::path:
    case ValueType::destination:
      return {"a path", is_text};
    case ValueType::count:
      return {"a whole number", parse_count(value).has_value()};
    case ValueType::positive_count:
      return {"a whole number above 0", parse_count(value).value_or(0) > 0};
    case ValueType::duration:
    case ValueType::duration_or_off: {
      const bool is_off = option.type == ValueType::duration_or_off && parse_flag(value) == false;
      return {"a time such as 500ms, 30s or 10m", is_off || parse_duration(value).has_value()};
    }
    case ValueType::bytes:
      return {"a size such as 64MiB", parse_bytes(value).has_value()};
    case ValueType::share:
      return {"a share such as 1%", parse_share(value).has_value()};
    case ValueType::ranges:
      return {"numbers such as \"0-3,8\"", parse_ranges(value).has_value()};
    case ValueType::communicator:
      return {"world, or ranks such as 0-63", value == "world" || parse_ranges(value).has_value()};
    case ValueType::patterns:
      return {"names, match(...), startswith(...) or regex(...)", is_text};
    case ValueType::pairs:
      return {"key=value pairs in parentheses", is_text};
  }
  return {};
}

inline std::string example_of(const OptionInfo& option) {
  return check_syntax(option, "").expected;
}

// Returns why `value` is not valid for `option`, or an empty string if it is valid.
inline std::string value_error(const OptionInfo& option, const std::string& value) {
  std::string error;
  if (!check_syntax(option, value).is_valid) {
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
