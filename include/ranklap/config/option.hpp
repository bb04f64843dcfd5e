// An option is a constant that its feature declares and registers. The parser, the messages about
// mistakes and the help all come from these constants.
#pragma once

#include <string_view>

#include <ranklap/config/values.hpp>

namespace ranklap::detail {

enum class ValueType {
  flag,
  text,
  choice,
  path,
  destination,  // a path, stdout or stderr
  count,
  positive_count,
  duration,
  duration_or_off,
  bytes,
  share,
  ranges,
  communicator,
  patterns,
  pairs
};

// A Need is an optional part of ranklap, without which an option or a channel is refused.
struct Need {
  std::string_view advice;    // follows "NAME needs " in a program that lacks the part
  std::string_view provider;  // follows it in `ranklap check`
};

struct OptionInfo {
  std::string_view group;  // A channel has the options of its groups, and of the group "process".
  std::string_view name;
  ValueType type;
  std::string_view default_value;  // as a user would type it
  std::string_view help;
  const Need* needs = nullptr;
  std::string_view choices = {};     // separated by |
  std::string_view implied_by = {};  // the options that switch this flag on, separated by |
  const char* (*range_error)(std::string_view value) = nullptr;  // returns null for a good value
  std::string_view own_channel = {};  // what this flag starts in a string that has no channel
};

// `Value` is the type that Settings gives for the option.
template <class Value>
struct Option : OptionInfo {};

}  // namespace ranklap::detail
