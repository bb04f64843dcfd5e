// Settings are the typed values of all options for one channel, or for the process. They also keep
// the text of each option that was given, which is what travels to other ranks.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <variant>

#include <ranklap/config/option_table.hpp>

namespace ranklap::detail {

class Settings : public OptionValues {
 public:
  using Given = std::map<std::string, std::string>;

  Settings() {
    for (const OptionInfo& option : option_table) {
      if (!option.default_value.empty()) store(option, option.default_value);
    }
  }

  // Leaves out options that this release does not know.
  explicit Settings(const Given& given) : Settings() {
    for (const auto& [name, text] : given) {
      if (const OptionInfo* option = find_option(name)) set_if_new(*option, text);
    }
  }

  // If an option is given twice the first value is kept, except that metadata adds up.
  void set_if_new(const OptionInfo& option, std::string_view text) {
    const auto [place, added] = given_.emplace(option.name, text);
    if (!added && option.type == ValueType::pairs) append(place->second, {",", text});
    store(option, place->second);
  }

  void switch_on(bool OptionValues::*flag) { set_if_new(option_for(flag), "true"); }

  // These return whether the user gave the option, and did not leave it at its default.
  bool has(const OptionInfo& option) const { return given_.count(std::string{option.name}) != 0; }
  bool has(OptionMember member) const { return has(option_for(member)); }

  // Returns the option's value as it was typed, or else its default.
  std::string text(const OptionInfo& option) const {
    const auto found = given_.find(std::string{option.name});
    return found != given_.end() ? found->second : std::string{option.default_value};
  }

  // Returns false for an option that is not a flag.
  bool is_on(const OptionInfo& option) const {
    const auto* flag = std::get_if<bool OptionValues::*>(&option.member);
    return flag != nullptr && this->**flag;
  }

  const Given& given() const { return given_; }

  bool shows_mpi_calls() const {
    if (has(&Settings::profile_mpi)) return profile_mpi;
    return !mpi_include.empty() || !mpi_exclude.empty() || mpi_message_size || mpi_message_count ||
           mpi_sites;
  }

  bool shows_samples() const {
    return has(&Settings::profile_samples) ? profile_samples : has(&Settings::sample_interval);
  }

 private:
  // Text that is not a valid value gives zero, or an empty value.
  void store(const OptionInfo& option, std::string_view text) {
    std::visit([&](auto member) { parse_into(this->*member, text, option.type); }, option.member);
  }

  static void parse_into(bool& value, std::string_view text, ValueType /*type*/) {
    value = parse_flag(text).value_or(false);
  }
  static void parse_into(std::int64_t& value, std::string_view text, ValueType type) {
    const auto parse = type == ValueType::duration ? parse_duration
                       : type == ValueType::bytes  ? parse_bytes
                                                   : parse_count;
    value = parse(text).value_or(0);
  }
  static void parse_into(double& value, std::string_view text, ValueType /*type*/) {
    value = parse_share(text).value_or(0);
  }
  static void parse_into(std::string& value, std::string_view text, ValueType /*type*/) {
    value = text;
  }
  static void parse_into(Ranges& value, std::string_view text, ValueType /*type*/) {
    value = parse_ranges(text).value_or(Ranges{});
  }
  static void parse_into(Patterns& value, std::string_view text, ValueType /*type*/) {
    value = parse_patterns(text).items;
  }
  static void parse_into(Pairs& value, std::string_view text, ValueType /*type*/) {
    value = parse_pairs(text).items;
  }

  Given given_;
};

}  // namespace ranklap::detail
