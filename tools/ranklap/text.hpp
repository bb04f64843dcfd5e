// The command uses these text functions of the headers so often that it names them unqualified.
#pragma once

#include <ranklap/base/text.hpp>
#include <ranklap/base/units.hpp>
#include <ranklap/base/utf8.hpp>

namespace ranklap::command {

using detail::append;
using detail::concat;
using detail::counted;
using detail::fixed;
using detail::in_quotes;
using detail::long_duration_text;
using detail::one_second;
using detail::printable;
using detail::starts_with;

template <class Words>
std::string joined(const Words& words, std::string_view separator) {
  std::string text;
  for (const auto& word : words) append(text, {text.empty() ? "" : separator, word});
  return text;
}

// Returns text such as " on n1 and n2", or an empty text for no hosts.
inline std::string on_named_hosts(const std::vector<std::string>& hosts) {
  const std::size_t shown = std::min<std::size_t>(hosts.size(), 8);
  std::string text;
  for (std::size_t i = 0; i < shown; ++i)
    append(text, {i == 0 ? " on " : i + 1 == hosts.size() ? " and " : ", ", printable(hosts[i])});
  if (shown < hosts.size()) append(text, {" and ", hosts.size() - shown, " more"});
  return text;
}

}  // namespace ranklap::command
