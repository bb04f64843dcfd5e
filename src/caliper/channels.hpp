// The channels behind a cali::ConfigManager, with its default parameters and its errors.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ranklap/ranklap.hpp>

namespace ranklap::detail {

// Moves the keys that neither ranklap nor Caliper knows from `text` to `extra`. Spaces take their
// place, so that messages about the rest still name the right column.
inline std::string without_extra_keys(std::string_view text, const Vocabulary& vocabulary,
                                      std::map<std::string, std::string>& extra) {
  std::string rest{text};
  for (Scanner scanner{text}; !scanner.at_end();) {
    const std::size_t first = scanner.position();
    const std::string key = scanner.word();
    if (scanner.position() == first) {
      scanner.accept(text[first]);
      continue;
    }
    const std::string value = scanner.accept('=') ? scanner.word() : "";
    const bool has_arguments = scanner.accept('(');
    if (has_arguments) scanner.balanced();
    const std::string name = lower_case(key);
    const bool known =
        name == "help" || find_option(name) != nullptr || find_channel_type(name) != nullptr ||
        (vocabulary.explain_foreign != nullptr && !vocabulary.explain_foreign(name).empty());
    if (known || has_arguments || key.empty() || scanner.ran_out()) continue;
    extra.emplace(key, value);
    rest.replace(first, scanner.position() - first, scanner.position() - first, ' ');
  }
  return rest;
}

inline std::string joined_lines(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) text += concat({text.empty() ? "" : "\n", printable(line)});
  return text;
}

class CaliperChannels : public ChannelManager {
 public:
  using ChannelManager::with_reporter;

  // A manager that was never given a string would record, for profile().
  CaliperChannels() { add(""); }
  CaliperChannels(const CaliperChannels&) = delete;
  CaliperChannels& operator=(const CaliperChannels&) = delete;
  ~CaliperChannels() { say_unread_errors(); }

  void add_with_defaults(std::string_view text) {
    with_reporter([&](Reporter& reporter) {
      Config config = parse_config(text, runtime().vocabulary);
      apply_defaults(config);
      const std::vector<std::string> messages =
          runtime().configure(reporter, config, "ConfigManager", runtime().is_first_rank());
      // Programs abort on error(), so it is kept for mistakes that Caliper would refuse too.
      for (std::size_t i = 0; i < messages.size(); ++i) {
        if (i < config.errors.size()) {
          errors_.push_back(messages[i]);
        } else {
          say_on_one_rank(messages[i]);
        }
      }
      say_if_comm_is_unused(config);
      added_.push_back(std::move(config));
    });
  }

  // An empty `channel` stands for all.
  void set_default(std::string_view channel, std::string_view key, std::string value) {
    with_reporter([&](Reporter& /*reporter*/) {
      const std::string name = lower_case(trimmed(key));
      const OptionInfo* option = find_option(name);
      if (option != nullptr && option->type == ValueType::choice) value = lower_case(value);
      if (const std::string fault = fault_of_default(name, option, value); !fault.empty()) {
        say_on_one_rank(concat({"set_default_parameter: ", fault}));
      } else {
        defaults_.push_back({lower_case(trimmed(channel)), option, std::move(value)});
      }
    });
  }

  bool has_errors() const { return !errors_.empty(); }

  std::string read_errors() {
    errors_read_ = errors_.size();
    return joined_lines(errors_);
  }

  // So that a program which never asks hides nothing.
  void say_unread_errors() noexcept {
    with_reporter([&](Reporter& /*reporter*/) {
      for (; errors_read_ < errors_.size(); ++errors_read_) say_on_one_rank(errors_[errors_read_]);
    });
  }

  // For a cali::MpiChannelManager. The first gets these very channels, so that it reports what they
  // have recorded and they write no report besides. Later ones start and stop on their own.
  static std::shared_ptr<CaliperChannels> hand_over(
      const std::shared_ptr<CaliperChannels>& source) {
    if (!std::exchange(source->handed_over_, true)) return source;
    auto copy = std::make_shared<CaliperChannels>();
    copy->with_reporter([&](Reporter& reporter) {
      for (const Config& config : source->added_) reporter.session->add(config);
    });
    return copy;
  }

 private:
  struct Default {
    std::string channel;
    const OptionInfo* option;
    std::string value;
  };

  static void say_on_one_rank(std::string message) {
    runtime().warn_once(std::move(message), runtime().is_first_rank());
  }

  // A communicator of some ranks can be made safely only inside MPI_Init.
  static void say_if_comm_is_unused(const Config& config) {
    const std::string ranks = config.process.comm;
    const Settings environment = runtime().environment->session->process_settings();
    if (ranks.empty() || ranks == "world" || ranks == environment.comm) return;
    say_on_one_rank(concat({"ConfigManager: ignored comm=", ranks,
                            ", which works only in the environment. Put it in ",
                            runtime().extensions.config_variable(), "."}));
  }

  static std::string fault_of_default(const std::string& name, const OptionInfo* option,
                                      const std::string& value) {
    const Vocabulary& vocabulary = runtime().vocabulary;
    if (vocabulary.explain_foreign != nullptr) {
      std::string reason =
          vocabulary.explain_foreign(option == nullptr ? name : concat({name, "=", value}));
      if (!reason.empty()) return reason;
    }
    if (option == nullptr) {
      std::vector<std::string_view> valid;
      for (const OptionInfo& known : option_table) valid.push_back(known.name);
      return concat(
          {"unknown option ", in_quotes(name), ".", did_you_mean(nearest_word(name, valid))});
    }
    if (!vocabulary.has(option->needs) && parse_flag(value) != false)
      return concat({name, " needs ", how_to_get(option->needs)});
    return value_error(*option, value);
  }

  // The string comes first, then a default for the channel, then one for all.
  void apply_defaults(Config& config) const {
    for (ChannelSpec& spec : config.channels) {
      for (const std::string_view channel : {spec.channel->name, std::string_view{}}) {
        for (const Default& given : defaults_) {
          if (given.channel != channel || !spec.channel->has(*given.option)) continue;
          spec.settings.set_if_new(*given.option, given.value);
          if (given.option->group == option_group::process)
            config.process.set_if_new(*given.option, given.value);
        }
      }
    }
  }

  std::vector<Default> defaults_;
  std::vector<Config> added_;
  std::vector<std::string> errors_;
  std::size_t errors_read_ = 0;
  bool handed_over_ = false;
};

}  // namespace ranklap::detail
