// A Vocabulary lists the words that a configuration string may hold.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/config/settings.hpp>

namespace ranklap::detail {

// ChannelInfo is what the parser knows of a channel.
struct ChannelInfo {
  std::string_view name = {};
  std::string_view groups = {};  // of options, separated by |
  std::string_view summary = {};
  const Need* needs = nullptr;
  const Option<bool>* implies = nullptr;  // the flag that naming the channel sets

  bool has(const OptionInfo& option) const {
    return option.group == "process" || is_one_of(option.group, groups);
  }
};

struct Config;
struct Vocabulary;

// Aliases are another tool's names for ranklap's channels and options.
struct Aliases {
  // Returns ranklap's name for an alias, and any other name as it is.
  std::string_view (*own_name_of)(std::string_view name);
  // Turns the value given for `name` into one for ranklap's option. Returns false if there is
  // nothing to set, and then `error` says whether that is a mistake.
  bool (*convert_value)(std::string_view name, std::string& value, std::string& error);
  // Adds to a parsed string what the other tool would have done for it.
  void (*complete)(Config& config, const Vocabulary& vocabulary);
};

struct Vocabulary {
  std::vector<const ChannelInfo*> channels{};
  std::vector<const OptionInfo*> options{};
  const Aliases* aliases = nullptr;
  std::vector<const Need*> unmet_needs{};
  const char* config_variable = "RANKLAP_CONFIG";
  // Returns why a word of another tool, such as Caliper, is not supported, or an empty string to
  // treat it as a mistake. It is given a word, "option=value" or "channel(option)".
  std::string (*explain_unsupported)(std::string_view word) = nullptr;

  bool has(const Need* need) const {
    return std::find(unmet_needs.begin(), unmet_needs.end(), need) == unmet_needs.end();
  }

  // These two take aliases too, and return null for an unknown name.
  const ChannelInfo* find_channel(std::string_view name) const { return find(channels, name); }
  const OptionInfo* find_option(std::string_view name) const { return find(options, name); }

  bool convert_value(std::string_view name, std::string& value, std::string& error) const {
    return aliases == nullptr || aliases->convert_value(name, value, error);
  }

  std::string channels_with(const OptionInfo& option, std::string_view separator) const {
    std::string names;
    for (const ChannelInfo* channel : channels) {
      if (channel->has(option)) append(names, {names.empty() ? "" : separator, channel->name});
    }
    return names;
  }

  // Returns the options of those groups that were given.
  Settings::Given given_in(const Settings& settings, std::string_view groups) const {
    Settings::Given found;
    for (const auto& given : settings.given()) {
      const OptionInfo* const option = find_option(given.first);
      if (option != nullptr && is_one_of(option->group, groups)) found.insert(given);
    }
    return found;
  }

 private:
  template <class Word>
  const Word* find(const std::vector<const Word*>& words, std::string_view name) const {
    if (aliases != nullptr) name = aliases->own_name_of(name);
    for (const Word* word : words) {
      if (word->name == name) return word;
    }
    return nullptr;
  }
};

}  // namespace ranklap::detail
