// Names a region by its whole path, for output that is not laid out as a tree.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/base/text.hpp>
#include <ranklap/base/units.hpp>
#include <ranklap/output/columns.hpp>
#include <ranklap/output/table.hpp>
#include <ranklap/profile/profile.hpp>

#include "text.hpp"

namespace ranklap::command {

// "/" is common in names, and would make a poor separator.
inline constexpr std::string_view path_separator = " > ";

// Returns a path such as "main > step > halo" for a terminal. Outer names are replaced by "..."
// until it fits in `cells`.
inline std::string path_text(const std::vector<Region>& regions, std::size_t index,
                             std::size_t cells) {
  constexpr std::string_view omitted = "...";
  std::string text = detail::shortened(detail::shown_name(regions[index].name), cells);
  for (int above = regions[index].parent; above != no_parent;) {
    const Region& region = regions[static_cast<std::size_t>(above)];
    above = region.parent;
    const std::string longer = concat({detail::shown_name(region.name), path_separator, text});
    const std::size_t reserve = above == no_parent ? 0 : omitted.size() + path_separator.size();
    if (detail::width_of(longer) + reserve > cells) return concat({omitted, path_separator, text});
    text = longer;
  }
  return text;
}

// Returns the whole path, with its names unchanged.
inline std::string full_path(const std::vector<Region>& regions, std::size_t index) {
  std::vector<std::string_view> names;
  for (auto at = static_cast<int>(index); at != no_parent;) {
    const Region& region = regions[static_cast<std::size_t>(at)];
    names.push_back(region.name);
    at = region.parent;
  }
  std::string text{names.back()};
  for (names.pop_back(); !names.empty(); names.pop_back()) {
    text.append(path_separator).append(names.back());
  }
  return text;
}

// Runs and hangs last minutes and hours, which nobody wants to read in seconds.
inline std::string long_duration_text(Nanoseconds ns) {
  const Nanoseconds seconds = ns / 1'000'000'000;
  if (seconds < 120) return detail::duration_text(static_cast<double>(ns));
  if (seconds < 7200) return concat({seconds / 60, " min ", seconds % 60, " s"});
  return concat({seconds / 3600, " h ", seconds / 60 % 60, " min"});
}

}  // namespace ranklap::command
