// Finds the paths of one run among those of others, for a diff or a sum of restart segments.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/profile/names.hpp>
#include <ranklap/profile/profile.hpp>
#include <ranklap/profile/tree.hpp>

namespace ranklap::command {

// Returns the regions from the root down to that one, or none for no_parent.
inline std::vector<const Region*> path_to(const std::vector<Region>& regions, int region) {
  std::vector<const Region*> path;
  for (; region != no_parent; region = path.back()->parent)
    path.push_back(&regions[static_cast<std::size_t>(region)]);
  return {path.rbegin(), path.rend()};
}

// Returns the place in `paths` of each region, after appending those that it lacks, with only their
// names and parents set. Regions match by full name. One that has no such match, and shares its
// short name with no sibling on either side, matches by that if the two may be the same code.
inline std::vector<std::size_t> match_paths(std::vector<Region>& paths,
                                            const std::vector<Region>& regions) {
  constexpr int several = -2;
  using ByShortName = std::map<std::pair<int, std::string>, int>;
  const auto by_short_name = [](const std::vector<Region>& list) {
    ByShortName found;
    for (std::size_t i = 0; i < list.size(); ++i) {
      const auto [entry, is_new] =
          found.try_emplace({list[i].parent, list[i].short_name()}, static_cast<int>(i));
      if (!is_new) entry->second = several;
    }
    return found;
  };
  const bool any_full_name = std::any_of(paths.begin(), paths.end(), detail::has_two_names) ||
                             std::any_of(regions.begin(), regions.end(), detail::has_two_names);
  const ByShortName known = any_full_name ? by_short_name(paths) : ByShortName{};
  const ByShortName own = any_full_name ? by_short_name(regions) : ByShortName{};
  const auto only_namesake = [&](const Region& region, int parent) {
    const auto found = known.find({parent, region.short_name()});
    const bool is_only = found != known.end() && found->second != several &&
                         own.at({region.parent, region.short_name()}) != several;
    return is_only &&
                   detail::may_be_the_same(region, paths[static_cast<std::size_t>(found->second)])
               ? found->second
               : no_parent;
  };

  detail::PathIndex index{paths};
  std::vector<std::size_t> places;
  for (const Region& region : regions) {
    const int parent = region.parent == no_parent
                           ? no_parent
                           : static_cast<int>(places[static_cast<std::size_t>(region.parent)]);
    int place = index.find(parent, region.full_name());
    if (place == no_parent) place = only_namesake(region, parent);
    if (place == no_parent) {
      place = index.find_or_reserve(parent, region.full_name());
      detail::copy_names(paths.emplace_back(), region);
      paths.back().parent = parent;
    }
    places.push_back(static_cast<std::size_t>(place));
  }
  return places;
}

}  // namespace ranklap::command
