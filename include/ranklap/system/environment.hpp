// Reads what the process was started with: its variables, its folder and its host's name.
#pragma once

#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <initializer_list>
#include <string>
#include <string_view>

#include <ranklap/base/utf8.hpp>

namespace ranklap::detail {

// Returns the value of an environment variable, or an empty string if it is not set.
inline std::string_view env_variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): ranklap sets none
  return value == nullptr ? "" : value;
}

inline std::string_view first_env_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const std::string_view value = env_variable(name); !value.empty()) return value;
  }
  return {};
}

inline std::string current_folder() {
  std::array<char, PATH_MAX> folder{};
  return ::getcwd(folder.data(), folder.size()) == nullptr ? "." : folder.data();
}

inline std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return valid_utf8(name.data());
}

}  // namespace ranklap::detail
