// Names a region by its path, for output that is not laid out as a tree.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/base/text.hpp>
#include <ranklap/output/columns.hpp>
#include <ranklap/output/notes.hpp>
#include <ranklap/output/sibling_names.hpp>
#include <ranklap/profile/profile.hpp>

namespace ranklap::detail {

// "/" is common in names, and would make a poor separator.
inline constexpr std::string_view path_separator = " > ";

// One of these serves a whole table, so that each region's children are compared only once.
class PathTexts {
 public:
  explicit PathTexts(const std::vector<Region>& regions) : regions_(regions), names_(regions) {}

  // Returns a path such as "main > step > halo" for a terminal. Outer names are replaced by "..."
  // until it fits in `cells`. A long one is cut instead, since it may be all that tells paths
  // apart.
  std::string of(std::size_t index, std::size_t cells) {
    constexpr std::string_view omitted = "... > ";
    constexpr std::size_t long_name = 32;
    constexpr std::size_t least_cut_name = 12;
    const auto room_beside = [&](std::size_t region, std::size_t taken) {
      taken += regions_[region].parent == no_parent ? 0 : omitted.size();
      return cells > taken ? cells - taken : 0;
    };
    const bool is_cut = width_of(shown_name(regions_[index].name)) > cells;
    std::string text = names_.shortened(index, is_cut ? room_beside(index, 0) : cells);
    for (int above = regions_[index].parent; above != no_parent;) {
      const auto region = static_cast<std::size_t>(above);
      const std::size_t room = room_beside(region, width_of(text) + path_separator.size());
      const std::size_t width = width_of(shown_name(regions_[region].name));
      if (width > room && (width < long_name || room < least_cut_name))
        return width_of(text) + omitted.size() > cells ? text : concat({omitted, text});
      text = concat({names_.shortened(region, room), path_separator, text});
      above = regions_[region].parent;
    }
    return text;
  }

 private:
  const std::vector<Region>& regions_;
  SiblingNames names_;
};

inline std::string path_text(const std::vector<Region>& regions, std::size_t index,
                             std::size_t cells) {
  return PathTexts{regions}.of(index, cells);
}

// Appends an empty line and a table whose first column has paths. They get the room that the other
// columns leave, or `least_width`. `fill(columns, path_of)` adds the rows.
template <class Fill>
void append_path_table(std::string& out, const std::vector<Region>& regions,
                       std::size_t least_width, const Fill& fill) {
  PathTexts paths{regions};
  std::size_t room = 0;
  const auto path_of = [&](std::size_t region) { return room == 0 ? "" : paths.of(region, room); };
  Columns columns;
  fill(columns, path_of);
  room = page_width - std::min(page_width - least_width, columns.width_after_first());
  columns.clear();
  fill(columns, path_of);
  columns.append_to(out += '\n');
}

}  // namespace ranklap::detail
