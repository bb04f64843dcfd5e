// Remembers the names of the channels and options that a program has defined for Caliper in JSON.
// ranklap cannot run them, but a string that uses one has no mistake.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include <ranklap/base/text.hpp>
#include <ranklap/system/mutex.hpp>

namespace ranklap::detail {

class AddedSpecs {
 public:
  static AddedSpecs& get() {
    static AddedSpecs& specs = *new AddedSpecs;
    return specs;
  }

  // Takes the value of each member "name". Caliper accepts text that is not strictly JSON, so the
  // rest is not read.
  void add(std::string_view json) {
    constexpr std::string_view key = "\"name\"";
    constexpr std::size_t most_names = 1024;
    constexpr std::size_t longest_name = 256;
    const Lock lock{mutex_};
    for (std::size_t at = json.find(key); at != json.npos; at = json.find(key, at + 1)) {
      const std::size_t quote = json.find_first_not_of(": \t\r\n", at + key.size());
      if (quote == json.npos || json[quote] != '"' || names_.size() >= most_names) continue;
      const std::string_view rest = json.substr(quote + 1, longest_name);
      names_.insert(lower_case(rest.substr(0, rest.find('"'))));
    }
  }

  bool has(std::string_view name) {
    const Lock lock{mutex_};
    return names_.count(name) != 0;
  }

 private:
  Mutex mutex_;
  std::set<std::string, std::less<>> names_;
};

}  // namespace ranklap::detail
