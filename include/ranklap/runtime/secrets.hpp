// Tells whether a text may hold a secret. Profiles and pages get passed around, so the arguments
// and variables that they record go through this one rule.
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
      split("key|token|pass|pwd|secret|cred|auth|bearer|cookie|uuid|private", '|');
  return std::any_of(words.begin(), words.end(),
                     [&](std::string_view word) { return lower.find(word) != std::string::npos; });
}

inline bool is_letter_or_digit(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

// Returns whether such a name has a value, as in "TOKEN=x", "password: x" or "sshpass -p x". A
// value or a folder with such a word, as "passive" or "libsecret/0.20", names nothing.
inline bool names_a_secret(std::string_view text) {
  const std::vector<std::string_view> parts = split(trimmed(text), '/');
  return std::any_of(parts.begin(), parts.end(), [](std::string_view part) {
    return suggests_secret(part.substr(0, part.find_last_of("=: \t\n") + 1));
  });
}

// An address such as user:word@host, with or without a scheme, holds a password without saying so.
inline bool has_login(std::string_view text) {
  return text.find('@', text.find(':')) != std::string_view::npos;
}

// A query may sign its address under any name, as in "host/file?sig=x".
inline bool has_query(std::string_view text) {
  return text.find('=', text.find('?')) != std::string_view::npos ||
         text.find_first_of("?#", text.find("://")) != std::string_view::npos;
}

// Returns whether the text begins as the tokens of a well-known service do. The beginnings that a
// file's name may have too count only if a long run of letters and digits follows.
inline bool begins_as_token(std::string_view text) {
  constexpr std::ptrdiff_t long_run = 16;
  constexpr std::string_view sure_prefixes =
      "ghp_|gho_|ghu_|ghs_|ghr_|github_pat_|glpat-|glrt-|xoxa-|xoxb-|xoxp-|xapp-|sk-ant-|sk-proj-|"
      "sk_live_|rk_live_|nvapi-|wandb_v1_|pypi-AgE|AIza|ya29.|eyJ|hooks.slack.com/";
  if (starts_with_any(text, sure_prefixes)) return true;
  for (const std::string_view prefix : split("hf_|sk-|npm_|AKIA|ASIA", '|')) {
    if (!starts_with(text, prefix)) continue;
    const std::string_view rest = text.substr(prefix.size());
    return std::find_if_not(rest.begin(), rest.end(), is_letter_or_digit) - rest.begin() >=
           long_run;
  }
  return false;
}

inline bool has_known_token(std::string_view text) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (at > 0 && is_letter_or_digit(text[at - 1])) continue;
    const std::string_view word = text.substr(at);
    // A short option may touch its value.
    const bool is_option = word.size() > 2 && word.front() == '-';
    if (begins_as_token(word) || (is_option && begins_as_token(word.substr(2)))) return true;
  }
  return false;
}

// `text` is an argument, or a variable as NAME=VALUE.
inline bool holds_secret(std::string_view text) {
  return names_a_secret(text) || has_login(text) || has_query(text) || has_known_token(text);
}

}  // namespace ranklap::detail
