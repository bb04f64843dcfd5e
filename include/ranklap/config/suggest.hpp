// Finds the nearest valid word, for messages about typing mistakes.
#pragma once

#include <algorithm>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/base/text.hpp>

namespace ranklap::detail {

// Counts the insertions, deletions and changes of one character that turn `a` into `b`.
inline std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), std::size_t{0});
  for (const char c : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t changed = diagonal + (c == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({changed, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

// Returns the closest word in `valid`, or an empty one if none is close.
inline std::string_view nearest_word(std::string_view typed,
                                     const std::vector<std::string_view>& valid) {
  const std::string word = lower_case(typed.substr(0, 64));
  std::string_view nearest;
  std::size_t least = std::max<std::size_t>(2, word.size() / 2) + 1;
  for (const std::string_view candidate : valid) {
    std::size_t distance = edit_distance(word, candidate);
    // "report" is a better guess at "runtime-report" than at "strict".
    if (word.size() >= 4 && candidate.find(word) != std::string_view::npos)
      distance = std::min<std::size_t>(distance, 2);
    if (distance < least && distance < word.size()) {
      least = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

inline std::string did_you_mean(std::string_view nearest) {
  return nearest.empty() ? "" : concat({" Did you mean \"", nearest, "\"?"});
}

}  // namespace ranklap::detail
