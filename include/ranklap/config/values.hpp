// Converts the text of an option's value to a typed value. Invalid text gives nullopt or an error.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ranklap/base/text.hpp>
#include <ranklap/base/utf8.hpp>
#include <ranklap/config/scanner.hpp>
#include <ranklap/config/suggest.hpp>
#include <ranklap/profile/filter.hpp>
#include <ranklap/profile/spread.hpp>

namespace ranklap::detail {

inline std::optional<bool> parse_flag(std::string_view text) {
  const std::string word = lower_case(trimmed(text));
  if (is_one_of(word, "true|yes|on|1|t|y|.true.")) return true;
  if (is_one_of(word, "false|no|off|0|f|n|.false.")) return false;
  return std::nullopt;
}

struct Unit {
  std::string_view names;  // in lower case, separated by |
  double factor;
};

// Parses a number that is not negative, such as 2.5, 200_000 or 2e6, and multiplies by its unit.
inline std::optional<double> parse_quantity(std::string_view given,
                                            std::initializer_list<Unit> units) {
  const std::string text = lower_case(trimmed(given));
  double digits = 0;
  double exponent = 0;
  bool any_digit = false;
  bool after_point = false;
  std::size_t at = 0;
  for (; at < text.size(); ++at) {
    if (is_digit(text[at])) {
      digits = digits * 10 + (text[at] - '0');
      exponent -= after_point ? 1 : 0;
      any_digit = true;
    } else if (text[at] == '.' && !after_point) {
      after_point = true;
    } else if (text[at] != '_' || !any_digit) {
      break;
    }
  }
  if (at + 1 < text.size() && text[at] == 'e') {
    const double sign = text[++at] == '-' ? -1 : 1;
    if (text[at] == '-' || text[at] == '+') ++at;
    any_digit = any_digit && at < text.size() && is_digit(text[at]);
    double power = 0;
    for (; at < text.size() && is_digit(text[at]); ++at) power = power * 10 + (text[at] - '0');
    exponent += sign * power;
  }
  for (const Unit& unit : units) {
    if (!any_digit || !is_one_of(trimmed(std::string_view{text}.substr(at)), unit.names)) continue;
    const double scale = std::pow(10.0, std::fabs(exponent));
    const double value = exponent < 0 ? digits * unit.factor / scale : digits * unit.factor * scale;
    if (value < 1e18) return value;  // This leaves room to add it to a clock's reading.
  }
  return std::nullopt;
}

inline std::optional<std::int64_t> whole_number(std::optional<double> value) {
  if (!value) return std::nullopt;
  return rounded(*value);
}

inline std::optional<std::int64_t> parse_count(std::string_view text) {
  const std::optional<double> value =
      parse_quantity(text, {{"", 1}, {"k", 1e3}, {"m", 1e6}, {"g", 1e9}});
  return value && *value == std::floor(*value) ? whole_number(value) : std::nullopt;
}

// A number without a unit means seconds.
inline std::optional<Nanoseconds> parse_duration(std::string_view text) {
  return whole_number(parse_quantity(text, {{"ns", 1},
                                            {"us|\xc2\xb5s", 1e3},
                                            {"ms|msec", 1e6},
                                            {"|s|sec|secs|second|seconds", 1e9},
                                            {"m|min|mins|minute|minutes", 60e9},
                                            {"h|hr|hour|hours", 3600e9},
                                            {"d|day|days", 86400e9}}));
}

inline std::optional<std::int64_t> parse_bytes(std::string_view text) {
  return whole_number(parse_quantity(text, {{"|b", 1},
                                            {"k|kib", 0x1p10},
                                            {"m|mib", 0x1p20},
                                            {"g|gib", 0x1p30},
                                            {"t|tib", 0x1p40},
                                            {"kb", 1e3},
                                            {"mb", 1e6},
                                            {"gb", 1e9},
                                            {"tb", 1e12}}));
}

// Parses "1%" as 0.01. A bare number would be ambiguous, so only 0 may omit the sign.
inline std::optional<double> parse_share(std::string_view text) {
  if (parse_flag(text) == false) return 0.0;
  const std::optional<double> share = parse_quantity(text, {{"%", 0.01}});
  return share && *share <= 1 ? share : std::nullopt;
}

// Ranges holds whole numbers that were given as "0-3,8" or "10-".
struct Ranges {
  std::vector<std::pair<std::int64_t, std::int64_t>> spans;  // first and last

  bool contains(std::int64_t number) const {
    return std::any_of(spans.begin(), spans.end(), [&](const auto& span) {
      return span.first <= number && number <= span.second;
    });
  }
};

inline std::optional<Ranges> parse_ranges(std::string_view text) {
  Ranges ranges;
  for (const std::string_view piece : split(text, ',')) {
    if (trimmed(piece).empty()) continue;
    const std::vector<std::string_view> ends = split(trimmed(piece), '-');
    const std::optional<std::int64_t> first = parse_count(ends.front());
    const std::optional<std::int64_t> last =
        ends.back().empty() ? INT64_MAX : parse_count(ends.back());
    if (ends.size() > 2 || !first || !last || *last < *first) return std::nullopt;
    ranges.spans.emplace_back(*first, *last);
  }
  if (ranges.spans.empty()) return std::nullopt;
  return ranges;
}

// Parsed holds a list that may be partly wrong. `error` says how, and is empty otherwise.
template <class Items>
struct Parsed {
  Items items;
  std::string error;
};

using Pairs = std::map<std::string, std::string>;

// Parses names, match(...), startswith(...) and regex(...), separated by commas.
inline Parsed<Patterns> parse_patterns(std::string_view text) {
  constexpr std::size_t max_steps_in_list = 10 * regex::max_steps;
  std::size_t steps = 0;
  Parsed<Patterns> list;
  Scanner scanner{text};
  while (!scanner.at_end() && list.error.empty()) {
    if (scanner.accept(',')) continue;
    std::string name = scanner.phrase();
    const std::string form = lower_case(name);
    if (!scanner.accept('(')) {
      list.items.emplace_back(Pattern::Form::whole, std::move(name));
    } else if (const std::string inside = scanner.balanced(); trimmed(inside).empty()) {
      list.items.emplace_back(Pattern::Form::whole,
                              // This allows a name such as operator().
                              concat({name, "(", inside, ")"}));
    } else if (form == "regex") {
      const Pattern& pattern =
          list.items.emplace_back(Pattern::Form::regex, Scanner::unquoted(trimmed(inside)));
      if (!pattern.error().empty())
        list.error = concat({"bad regular expression: ", pattern.error(), "."});
      if ((steps += pattern.steps()) > max_steps_in_list)
        list.error = "together the regular expressions repeat too much; use smaller counts.";
    } else if (form == "match" || form == "startswith") {
      Scanner names{inside};
      do {
        std::string each = names.phrase();
        if (each.empty()) continue;
        list.items.emplace_back(form == "match" ? Pattern::Form::whole : Pattern::Form::prefix,
                                std::move(each));
      } while (names.accept(','));
      if (!names.at_end()) list.error = "put a name that holds = or parentheses in quotes.";
    } else {
      list.error = concat({"unknown kind of pattern ", in_quotes(name), ".",
                           did_you_mean(nearest_word(name, {"match", "startswith", "regex"})),
                           " Put a name that holds parentheses in quotes."});
    }
    if (list.error.empty() && !scanner.at_end() && !scanner.accept(',')) {
      list.error = "put a name that holds = or parentheses in quotes.";
    }
  }
  if (scanner.is_unterminated()) list.error = "a quote or parenthesis is not closed.";
  return list;
}

// Parses key=value pairs, separated by commas. If a key is repeated, its first value is kept.
inline Parsed<Pairs> parse_pairs(std::string_view text) {
  Parsed<Pairs> list;
  Scanner scanner{text};
  while (!scanner.at_end() && list.error.empty()) {
    if (scanner.accept(',')) continue;
    const std::string key = scanner.phrase();
    if (key.empty() || !scanner.accept('=')) {
      list.error = "expected key=value; put a value that holds , = or parentheses in quotes.";
    } else {
      list.items.emplace(key, scanner.phrase());
    }
  }
  if (scanner.is_unterminated()) list.error = "a quote is not closed.";
  return list;
}

inline constexpr std::string_view placeholder_names =
    "mpi.rank|mpi.world.size|name|host|pid|job|flush";

// Splits a path into literal text at even indices and placeholders' names at odd ones. %% is a %.
inline Parsed<std::vector<std::string>> parse_path(std::string_view text) {
  Parsed<std::vector<std::string>> list;
  const std::vector<std::string_view> pieces = split(text, '%');
  if (pieces.size() % 2 == 0) list.error = "a % is not closed; write %% for the sign itself.";
  for (std::size_t i = 0; i < pieces.size() && list.error.empty(); ++i) {
    list.items.push_back(i % 2 == 0 ? std::string{pieces[i]} : lower_case(pieces[i]));
    if (i % 2 == 0 || pieces[i].empty() || is_one_of(list.items.back(), placeholder_names))
      continue;
    const std::string_view nearest = nearest_word(pieces[i], split(placeholder_names, '|'));
    list.error = concat({"unknown placeholder \"%", printable(pieces[i]), "%\".",
                         nearest.empty() ? concat({" There are ", placeholder_names, "."})
                                         : did_you_mean(concat({"%", nearest, "%"}))});
  }
  return list;
}

}  // namespace ranklap::detail
