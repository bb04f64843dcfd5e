// Parses a configuration string into checked settings. A word with a mistake is left out, and the
// rest of the string still takes effect.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ranklap/config/check_value.hpp>
#include <ranklap/config/scanner.hpp>
#include <ranklap/config/suggest.hpp>
#include <ranklap/config/vocabulary.hpp>

namespace ranklap::detail {

inline constexpr std::size_t max_config_size = 65536;

struct ChannelSpec {
  const ChannelInfo* channel = nullptr;
  Settings settings;
  std::string typed_name{};  // which may be an alias
};

struct Config {
  std::vector<ChannelSpec> channels;
  Settings process;  // the options of the group "process", wherever they were given
  bool help = false;
  std::vector<std::string> errors;       // each with its position: "column 16: ..."
  std::vector<std::string> warnings;     // about valid options that have no effect
  std::vector<std::string> unsupported;  // about words that only another tool supports
};

class ConfigParser {
 public:
  ConfigParser(std::string_view text, const Vocabulary& vocabulary)
      : text_(Scanner::unquoted(text)), scanner_(text_), vocabulary_(vocabulary) {}

  Config parse() && {
    while (!scanner_.at_end()) parse_item(nullptr);
    if (scanner_.is_unterminated()) fail(text_.size(), "a quote or parenthesis is not closed.");
    for (const PlacedOption& placed : top_level_options_) {
      const ChannelInfo* const own = vocabulary_.find_channel(placed.option->own_channel);
      if (own != nullptr && config_.channels.empty() && parse_flag(placed.value) == true)
        config_.channels.push_back({own, {}});
    }
    for (const PlacedOption& placed : top_level_options_) apply_to_all(placed);
    for (ChannelSpec& spec : config_.channels) {
      if (spec.channel->implies != nullptr) spec.settings.switch_on(*spec.channel->implies);
    }
    if (vocabulary_.aliases != nullptr) vocabulary_.aliases->complete(config_, vocabulary_);
    if (unlisted_errors_ > 0)
      config_.errors.push_back(concat({counted(unlisted_errors_, "more mistake"), "."}));
    return std::move(config_);
  }

 private:
  static constexpr std::size_t listed_errors = 5;

  struct PlacedOption {
    const OptionInfo* option;
    std::string value;
    std::size_t position;
  };

  // Parses a channel or an option. `inside` is the channel whose parentheses hold it, if any.
  void parse_item(ChannelSpec* inside) {  // NOLINT(misc-no-recursion): channels do not nest
    if (scanner_.accept(',')) return;
    const std::size_t position = scanner_.position();
    const std::string word = scanner_.word();
    if (word.empty()) {
      if (scanner_.position() != position) return;  // The word was an empty pair of quotes.
      fail(position, concat({"unexpected ", in_quotes(text_.substr(position, 1)), "."}));
      scanner_.accept(text_[position]);
      return;
    }
    const std::string name = lower_case(word);
    const ChannelInfo* channel = vocabulary_.find_channel(name);
    const OptionInfo* option = vocabulary_.find_option(name);
    const bool after_list = std::exchange(after_list_, false);
    if (channel != nullptr && inside == nullptr && scanner_.peek() != '=') {
      parse_channel(*channel, name, position);
    } else if (option != nullptr) {
      parse_option(*option, name, position, inside);
    } else if (name == "help" && inside == nullptr) {
      config_.help = true;
    } else {
      if (!note_if_unsupported(position, name))
        fail(position, unknown_word_message(word, inside, after_list));
      read_value();
    }
  }

  // `name` is the one that was typed, in this function and the next.
  void parse_channel(const ChannelInfo& channel, std::string_view name,
                     std::size_t position) {  // NOLINT(misc-no-recursion)
    ChannelSpec spec{&channel, {}, std::string{name}};
    if (scanner_.accept('(')) {
      while (!scanner_.at_end() && scanner_.peek() != ')') parse_item(&spec);
      if (!scanner_.accept(')') && !scanner_.is_unterminated()) {
        fail(position, concat({"the ( after ", channel.name, " is not closed."}));
      }
    }
    if (vocabulary_.has(channel.needs)) {
      config_.channels.push_back(std::move(spec));
    } else {
      fail(position, concat({channel.name, " needs ", channel.needs->advice}));
    }
  }

  void parse_option(const OptionInfo& option, std::string_view name, std::size_t position,
                    ChannelSpec* inside) {
    const bool bare = scanner_.peek() != '=' && scanner_.peek() != '(';
    std::string value = bare ? "true" : read_value();
    read_rest_of_value(option, value);
    if (option.type == ValueType::choice || option.type == ValueType::communicator ||
        (option.type == ValueType::destination && is_one_of(lower_case(value), "stdout|stderr"))) {
      value = lower_case(value);
    }
    after_list_ = option.type == ValueType::patterns;
    const bool switched_off = option.type == ValueType::flag && parse_flag(value) == false;
    if (scanner_.is_unterminated()) return;  // The value has consumed the rest of the string.
    if (note_if_unsupported(position, concat({option.name, "=", value}))) return;
    if (inside != nullptr && !inside->channel->has(option) &&
        note_if_unsupported(position, concat({inside->channel->name, "(", name, ")"}))) {
      return;
    }
    if (std::string error; !vocabulary_.convert_value(name, value, error)) {
      if (!error.empty()) fail(position, error);
      return;
    }
    if (bare && option.type != ValueType::flag) {
      fail(position, concat({option.name, " needs a value: ", example_of(option), "."}));
    } else if (const std::string error = value_error(option, value); !error.empty()) {
      fail(position, error);
    } else if (!vocabulary_.has(option.needs) && !switched_off) {
      fail(position, concat({option.name, " needs ", option.needs->advice}));
    } else if (inside != nullptr && !inside->channel->has(option)) {
      fail(position, concat({inside->channel->name, " has no option \"", option.name,
                             "\"; it is for ", vocabulary_.channels_with(option, " or "), "."}));
    } else if (inside == nullptr) {
      top_level_options_.push_back({&option, std::move(value), position});
    } else {
      inside->settings.set_if_new(option, value);
      if (option.group == "process") config_.process.set_if_new(option, value);
    }
  }

  // Reads =word, =word(balanced text), =(balanced text) or (balanced text), if one follows.
  std::string read_value() {
    std::string word = scanner_.accept('=') ? scanner_.word() : "";
    if (!scanner_.accept('(')) return word;
    const std::string inside = scanner_.balanced();
    return word.empty() ? std::string{trimmed(inside)} : concat({word, "(", inside, ")"});
  }

  // Reads on where unquoted text can only belong to the value, as in "0-3,8" and "30 s".
  void read_rest_of_value(const OptionInfo& option, std::string& value) {
    const bool is_list = option.type == ValueType::ranges || option.type == ValueType::communicator;
    const bool has_unit = option.type == ValueType::duration ||
                          option.type == ValueType::duration_or_off ||
                          option.type == ValueType::bytes || option.type == ValueType::share;
    if (option.type != ValueType::patterns && option.type != ValueType::pairs &&
        option.type != ValueType::path && option.type != ValueType::destination) {
      value = Scanner::unquoted(value);
    }
    while (is_list || has_unit) {
      Scanner ahead = scanner_;
      if (is_list && !(ahead.accept(',') && is_digit(ahead.peek()))) return;
      const std::string more = ahead.word();
      if (has_unit && (more.empty() || !check_syntax(option, concat({value, " ", more})).is_valid))
        return;
      append(value, {is_list ? "," : " ", more});
      scanner_ = ahead;
    }
  }

  void apply_to_all(const PlacedOption& placed) {
    const OptionInfo& option = *placed.option;
    bool used = option.group == "process";
    if (used) config_.process.set_if_new(option, placed.value);
    for (ChannelSpec& spec : config_.channels) {
      if (!spec.channel->has(option)) continue;
      spec.settings.set_if_new(option, placed.value);
      used = true;
    }
    if (!used && config_.errors.empty() && config_.warnings.size() < listed_errors) {
      config_.warnings.push_back(
          concat({position_text(placed.position), option.name, " has no effect without ",
                  vocabulary_.channels_with(option, " or "), "."}));
    }
  }

  bool note_if_unsupported(std::size_t position, std::string_view what) {
    constexpr std::size_t most_listed = 32;
    if (vocabulary_.explain_unsupported == nullptr) return false;
    const std::string reason = vocabulary_.explain_unsupported(what);
    if (!reason.empty() && config_.unsupported.size() < most_listed)
      config_.unsupported.push_back(concat({position_text(position), reason}));
    return !reason.empty();
  }

  std::string unknown_word_message(const std::string& word, const ChannelSpec* inside,
                                   bool after_list) {
    const std::string name = lower_case(word);
    if (vocabulary_.find_channel(name) != nullptr) {
      return concat(
          {name, " is a channel. Write it outside any parentheses, as ", name, "(option=value)."});
    }
    const bool may_be_channel = inside == nullptr && scanner_.peek() != '=';
    std::vector<std::string_view> valid;
    for (const ChannelInfo* channel : vocabulary_.channels) {
      if (may_be_channel) valid.push_back(channel->name);
    }
    for (const OptionInfo* option : vocabulary_.options) {
      if (inside == nullptr || inside->channel->has(*option)) valid.push_back(option->name);
    }
    const std::string_view nearest = nearest_word(name, valid);
    const std::string_view what = !may_be_channel   ? "option"
                                  : nearest.empty() ? "channel or option"
                                  : vocabulary_.find_channel(nearest) != nullptr ? "channel"
                                                                                 : "option";
    return concat({"unknown ", what, " ", in_quotes(word.substr(0, 80)), ".", did_you_mean(nearest),
                   after_list        ? " A list of names goes in quotes: \"a,b\"."
                   : nearest.empty() ? " RANKLAP_CONFIG=help lists them."
                                     : ""});
  }

  std::string position_text(std::size_t position) const {
    std::size_t line = 1;
    std::size_t column = 1;
    for (const char c : std::string_view{text_}.substr(0, position)) {
      line += c == '\n' ? 1 : 0;
      const bool continues_character = (static_cast<unsigned char>(c) & 0xc0U) == 0x80;
      column = c == '\n' ? 1 : column + (continues_character ? 0 : 1);
    }
    return concat({line > 1 ? concat({"line ", line, ", "}) : "", "column ", column, ": "});
  }

  void fail(std::size_t position, std::string_view message) {
    if (config_.errors.size() < listed_errors) {
      config_.errors.push_back(concat({position_text(position), message}));
    } else {
      ++unlisted_errors_;
    }
  }

  const std::string text_;
  Scanner scanner_;
  const Vocabulary& vocabulary_;
  Config config_;
  std::vector<PlacedOption> top_level_options_;
  std::size_t unlisted_errors_ = 0;
  bool after_list_ = false;
};

inline Config parse_config(std::string_view text, const Vocabulary& vocabulary) {
  if (text.size() <= max_config_size) return ConfigParser{text, vocabulary}.parse();
  Config config;
  config.errors.push_back(concat({"column 1: the string has ", counted(text.size(), "byte"),
                                  ", and the limit is ", max_config_size, "."}));
  return config;
}

}  // namespace ranklap::detail
