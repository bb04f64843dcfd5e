// Names a region by its whole path, for output that is not laid out as a tree.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/base/text.hpp>
#include <ranklap/base/units.hpp>
#include <ranklap/output/columns.hpp>
#include <ranklap/output/path_text.hpp>
#include <ranklap/output/region_table.hpp>
#include <ranklap/profile/profile.hpp>

#include "text.hpp"

namespace ranklap::command {

using detail::long_duration_text;
using detail::path_separator;
using detail::path_text;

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

}  // namespace ranklap::command
