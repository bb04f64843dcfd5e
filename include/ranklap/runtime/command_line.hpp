// Makes the metadata "cmdline" from the process's arguments, without those that look like secrets.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/base/text.hpp>
#include <ranklap/runtime/secrets.hpp>

namespace ranklap::detail {

// Returns whether `word` is the NAME:PASSWORD of curl's options for a user.
inline bool is_login_option(std::string_view before, std::string_view word) {
  return word.find(':') != std::string_view::npos &&
         (is_one_of(before, "-u|-U|--user|--proxy-user") || starts_with(word, "-u") ||
          word.find("-user=") != std::string_view::npos);
}

// These programs take a password as -pWORD.
inline bool is_mysql_client(std::string_view path) {
  return starts_with_any(path.substr(path.rfind('/') + 1), "mysql|mariadb");
}

// `arguments` is the content of /proc/self/cmdline, in which a null ends each. The program is named
// without its folder, so that runs from different folders have the same text.
inline std::string command_line_text(std::string_view program, std::string_view arguments) {
  constexpr std::size_t longest = 4096;
  while (!arguments.empty() && arguments.back() == '\0') arguments.remove_suffix(1);
  const std::vector<std::string_view> words = split(arguments, '\0');
  std::string text = shell_word(program);
  bool follows_secret_name = false;
  bool follows_sshpass = program == "sshpass";
  bool has_mysql = is_mysql_client(program);
  for (std::size_t i = 1; i < words.size(); ++i) {
    const std::string_view word = words[i];
    // Any argument may be the name of the next.
    const bool is_name = suggests_secret(word) || (follows_sshpass && starts_with(word, "-p"));
    const bool is_value = follows_secret_name && !starts_with(word, "--");
    const bool is_login =
        is_login_option(words[i - 1], word) || (has_mysql && starts_with(word, "-p"));
    const std::string shown =
        is_name || is_value || is_login || holds_secret(word) ? "(omitted)" : shell_word(word);
    if (text.size() + shown.size() >= longest)
      return concat({text, " (and ", words.size() - i, " more)"});
    append(text, {" ", shown});
    follows_secret_name = is_name && word.find_first_of("=/") == std::string_view::npos;
    follows_sshpass = (follows_sshpass && starts_with(word, "-")) ||
                      word.substr(word.rfind('/') + 1) == "sshpass";
    has_mysql = has_mysql || is_mysql_client(word);
  }
  return text;
}

}  // namespace ranklap::detail
