// Settings are the options that were given for one channel, or for the process. They are kept as
// text, which is what travels to other ranks, so code that runs often reads its options once.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <ranklap/config/option_table.hpp>

namespace ranklap::detail {

class Settings {
 public:
  using Given = std::map<std::string, std::string>;

  Settings() = default;
  explicit Settings(Given given) : given_(std::move(given)) {}

  // If an option is given twice the first value is kept, except that metadata adds up.
  void set_if_new(const OptionInfo& option, std::string_view value) {
    const auto [place, added] = given_.emplace(option.name, value);
    if (!added && option.type == ValueType::pairs) append(place->second, {",", value});
  }

  void switch_on(const Option<bool>& flag) { set_if_new(flag, "true"); }

  // Returns whether the user gave the option.
  bool has(const OptionInfo& option) const { return find(option) != nullptr; }

  // Returns the option's value as it was typed, or else its default.
  std::string_view text(const OptionInfo& option) const {
    const std::string* const typed = find(option);
    return typed != nullptr ? *typed : option.default_value;
  }

  // An option that is no flag counts as on if it was given.
  bool is_on(const OptionInfo& option) const {
    if (option.type != ValueType::flag) return has(option);
    const auto implies = [&](const Given::value_type& other) {
      return is_one_of(other.first, option.implied_by) && parse_flag(other.second) != false;
    };
    return parse_flag(text(option)) == true ||
           (!has(option) && std::any_of(given_.begin(), given_.end(), implies));
  }

  bool operator[](const Option<bool>& flag) const { return is_on(flag); }

  // Text that is not a valid value gives zero, or an empty value.
  template <class Value>
  Value operator[](const Option<Value>& option) const {
    const std::string_view value = text(option);
    if constexpr (std::is_same_v<Value, std::string>) {
      return std::string{value};
    } else if constexpr (std::is_same_v<Value, double>) {
      return parse_share(value).value_or(0);
    } else if constexpr (std::is_same_v<Value, Ranges>) {
      return parse_ranges(value).value_or(Ranges{});
    } else if constexpr (std::is_same_v<Value, Patterns>) {
      return parse_patterns(value).items;
    } else if constexpr (std::is_same_v<Value, Pairs>) {
      return parse_pairs(value).items;
    } else {
      if (option.type == ValueType::duration || option.type == ValueType::duration_or_off)
        return parse_duration(value).value_or(0);
      return (option.type == ValueType::bytes ? parse_bytes(value) : parse_count(value))
          .value_or(0);
    }
  }

  const Given& given() const { return given_; }

 private:
  const std::string* find(const OptionInfo& option) const {
    for (const auto& [name, value] : given_) {
      if (name == option.name) return &value;
    }
    return nullptr;
  }

  Given given_;
};

}  // namespace ranklap::detail
