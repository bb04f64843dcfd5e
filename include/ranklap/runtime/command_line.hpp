// Makes the metadata "cmdline" from the process's arguments, without those that look like secrets.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/base/text.hpp>

namespace ranklap::detail {

// Returns whether a name has a word that suggests a secret.
inline bool suggests_secret(std::string_view name) {
  const std::string lower = lower_case(name);
  const std::vector<std::string_view> words =
      split("key|token|pass|pwd|secret|cred|auth|cookie|uuid|private", '|');
  return std::any_of(words.begin(), words.end(),
                     [&](std::string_view word) { return lower.find(word) != std::string::npos; });
}

// An address such as user:word@host, with or without a scheme, holds a password without saying so.
inline bool has_login(std::string_view argument) {
  return argument.find('@', argument.find(':')) != std::string_view::npos;
}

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
  for (std::size_t i = 1; i < words.size(); ++i) {
    const std::string_view word = words[i];
    const bool suggests = suggests_secret(word);
    const bool is_value = follows_secret_name && !starts_with(word, "--");
    const std::string shown =
        suggests || is_value || has_login(word) ? "(omitted)" : quoted_for_shell(word);
    if (text.size() + shown.size() >= longest)
      return concat({text, " (and ", words.size() - i, " more)"});
    append(text, {" ", shown});
    follows_secret_name = suggests && word.find_first_of("=/") == std::string_view::npos;
  }
  return text;
}

}  // namespace ranklap::detail
