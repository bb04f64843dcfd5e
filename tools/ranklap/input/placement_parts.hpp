// Converts the JSON of a profile's placement. It throws a BadFile for a bad value.
#pragma once

#include <algorithm>
#include <vector>

#include <ranklap/profile/combine.hpp>
#include <ranklap/profile/placement.hpp>

#include "input/core_lists.hpp"
#include "input/profile_parts.hpp"

namespace ranklap::command {

inline Placement placement_from(const Json& json) {
  const Json& text = json.at("cores");
  const std::vector<int> cores = parse_cores(text.text());
  if (cores.empty()) {
    text.reject(concat({"must list cores below ", detail::max_cores, R"(, such as "0-3,8")"}));
  }
  return {detail::ranges_text(cores), count_of_ranks(json.at("threads")),
          ranks_from(json.at("ranks"))};
}

inline std::vector<Placement> placements_from(const Json& json) {
  std::vector<Placement> listed = list_from(json, placement_from);
  std::sort(listed.begin(), listed.end(), detail::sorts_before);
  std::vector<Placement> placements;
  std::vector<int> ranks;
  for (const Placement& placement : listed) {
    if (!placement.ranks.empty()) detail::merge_placement(placements, placement);
    ranks.insert(ranks.end(), placement.ranks.begin(), placement.ranks.end());
  }
  std::sort(ranks.begin(), ranks.end());
  if (std::adjacent_find(ranks.begin(), ranks.end()) != ranks.end())
    json.reject("has the same rank twice");
  return placements;
}

}  // namespace ranklap::command
