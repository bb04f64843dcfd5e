// Formats the channels and options as the text that RANKLAP_CONFIG=help prints.
#pragma once

#include <string>

#include <ranklap/config/parse.hpp>

namespace ranklap::detail {

// Lists the channels that have `option`: "runtime-report, mpi-report", or "every channel".
inline std::string channels_with(const OptionInfo& option, const Vocabulary& vocabulary) {
  return option.group == "process" ? "every channel" : vocabulary.channels_with(option, ", ");
}

inline void append_help_entry(std::string& out, std::string_view name, std::string_view text) {
  constexpr std::size_t indent = 32;
  constexpr std::size_t width = 100;
  std::string line = concat({"  ", name});
  for (const std::string_view word : split(text, ' ')) {
    if (line.size() + 1 + word.size() > width) {
      append(out, {line, "\n"});
      line.clear();
    }
    line.resize(std::max(line.size() + 1, indent), ' ');
    line += word;
  }
  append(out, {line, "\n"});
}

inline std::string help_text(const Vocabulary& vocabulary) {
  const auto lacking = [&](const Need* need) {
    return vocabulary.has(need) ? "" : " [not in this program]";
  };
  std::string out =
      "RANKLAP_CONFIG='channel(option=value,flag),channel,option=value'\n"
      "An option outside parentheses goes to every channel that has it.\n\nChannels\n";
  for (const ChannelInfo* channel : vocabulary.channels) {
    append_help_entry(out, channel->name, concat({channel->summary, lacking(channel->needs)}));
  }
  std::string heading;
  for (const OptionInfo* known : vocabulary.options) {
    const OptionInfo& option = *known;
    std::string channels = channels_with(option, vocabulary);
    if (channels.empty()) continue;
    if (channels != heading) append(out, {"\nOptions of ", channels, "\n"});
    heading = std::move(channels);
    const bool shows_default = !option.default_value.empty() && option.default_value != "false";
    append_help_entry(
        out,
        concat({option.name, shows_default ? "=" : "", shows_default ? option.default_value : ""}),
        concat({option.help, lacking(option.needs)}));
  }
  return out;
}

}  // namespace ranklap::detail
