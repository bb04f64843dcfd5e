// Names a region by its path, for output that is not laid out as a tree.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/base/text.hpp>
#include <ranklap/base/utf8.hpp>
#include <ranklap/output/columns.hpp>
#include <ranklap/profile/profile.hpp>

namespace ranklap::detail {

inline std::string shown_name(std::string_view name) {
  return name.empty() ? "(unnamed)" : printable(name);
}

// "/" is common in names, and would make a poor separator.
inline constexpr std::string_view path_separator = " > ";

// Returns a path such as "main > step > halo" for a terminal. Outer names are replaced by "..."
// until it fits in `cells`.
inline std::string path_text(const std::vector<Region>& regions, std::size_t index,
                             std::size_t cells) {
  constexpr std::string_view omitted = "...";
  std::string text = shortened(shown_name(regions[index].name), cells);
  for (int above = regions[index].parent; above != no_parent;) {
    const Region& region = regions[static_cast<std::size_t>(above)];
    above = region.parent;
    const std::string longer = concat({shown_name(region.name), path_separator, text});
    const std::size_t reserve = above == no_parent ? 0 : omitted.size() + path_separator.size();
    if (width_of(longer) + reserve > cells) return concat({omitted, path_separator, text});
    text = longer;
  }
  return text;
}

}  // namespace ranklap::detail
