// Makes the metadata "cmdline" from the process's arguments, without those that look like secrets.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/base/text.hpp>
#include <ranklap/runtime/secrets.hpp>

namespace ranklap::detail {

inline std::string quoted_for_shell(std::string_view argument) {
  if (!argument.empty() &&
      argument.find_first_of(" \t\n'\"\\$`*?;&|<>()") == std::string_view::npos)
    return std::string{argument};
  std::string text = "'";
  for (const char c : argument) text += c == '\'' ? std::string{"'\\''"} : std::string{c};
  return text + "'";
}

// `arguments` is the content of /proc/self/cmdline, in which a null ends each. The program is named
// without its folder, so that runs from different folders have the same text.
inline std::string command_line_text(std::string_view program, std::string_view arguments) {
  constexpr std::size_t longest = 4096;
  while (!arguments.empty() && arguments.back() == '\0') arguments.remove_suffix(1);
  const std::vector<std::string_view> words = split(arguments, '\0');
  std::string text = quoted_for_shell(program);
  bool follows_secret_name = false;
  bool follows_sshpass = program == "sshpass";
  for (std::size_t i = 1; i < words.size(); ++i) {
    const std::string_view word = words[i];
    // Any argument may be the name of the next.
    const bool is_name = suggests_secret(word) || (follows_sshpass && starts_with(word, "-p"));
    const bool is_value = follows_secret_name && !starts_with(word, "--");
    const std::string shown =
        is_name || is_value || holds_secret(word) ? "(omitted)" : quoted_for_shell(word);
    if (text.size() + shown.size() >= longest)
      return concat({text, " (and ", words.size() - i, " more)"});
    append(text, {" ", shown});
    follows_secret_name = is_name && word.find_first_of("=/") == std::string_view::npos;
    follows_sshpass = (follows_sshpass && starts_with(word, "-")) ||
                      word.substr(word.rfind('/') + 1) == "sshpass";
  }
  return text;
}

}  // namespace ranklap::detail
