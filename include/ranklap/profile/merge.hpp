// Merges the profiles of different ranks. Any order and grouping gives the same profile, once
// finish_merge has run, so a collective flush and `ranklap merge` agree.
#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/profile/combine.hpp>
#include <ranklap/profile/finish.hpp>
#include <ranklap/profile/merge_loops.hpp>
#include <ranklap/profile/merge_regions.hpp>
#include <ranklap/profile/profile.hpp>
#include <ranklap/profile/tree.hpp>

namespace ranklap::detail {

inline bool has_rank(const std::vector<int>& sorted, int rank) {
  return std::binary_search(sorted.begin(), sorted.end(), rank);
}

inline bool shares_ranks(const Profile& a, const Profile& b) {
  return std::any_of(b.ranks.begin(), b.ranks.end(),
                     [&](int rank) { return has_rank(a.ranks, rank); });
}

// Each key keeps the value of the lowest rank that has it. Call this before merging the ranks.
inline void merge_metadata(Profile& into, const Profile& from) {
  const auto source = [](const Profile& profile, const std::string& key) {
    const auto varies = profile.metadata_varies.find(key);
    return varies == profile.metadata_varies.end() ? profile.ranks.front() : varies->second;
  };
  for (const auto& entry : into.metadata) {
    if (from.metadata.count(entry.first) != 0) continue;
    const int rank = source(into, entry.first);
    into.metadata_varies[entry.first] = rank;
  }
  for (const auto& [key, value] : from.metadata) {
    const bool known = into.metadata.count(key) != 0;
    std::string& mine = into.metadata[key];
    if (known && mine == value && into.metadata_varies.count(key) == 0 &&
        from.metadata_varies.count(key) == 0) {
      continue;
    }
    const bool keep_mine = known && source(into, key) < source(from, key);
    const int rank = source(keep_mine ? into : from, key);
    if (!keep_mine) mine = value;
    into.metadata_varies[key] = rank;
  }
}

// The two profiles must not share ranks. Merging a profile with no ranks changes nothing.
inline void merge_into(Profile& into, const Profile& from) {
  if (from.ranks.empty()) return;
  if (into.ranks.empty()) {
    into = from;
    return;
  }
  if (from.ranks.front() < into.ranks.front()) {
    into.name = from.name;
    into.run_id = from.run_id;
    into.reason = from.reason;
  }
  into.flush = std::max(into.flush, from.flush);
  into.taken_unix_ns = std::max(into.taken_unix_ns, from.taken_unix_ns);
  into.world_size = std::max(into.world_size, from.world_size);
  merge_metadata(into, from);

  merge_ranks(into.ranks, from.ranks);
  std::vector<int>& missing = into.missing_ranks;
  merge_ranks(missing, from.missing_ranks);
  missing.erase(std::unique(missing.begin(), missing.end()), missing.end());
  missing.erase(std::remove_if(missing.begin(), missing.end(),
                               [&](int rank) { return has_rank(into.ranks, rank); }),
                missing.end());
  for (const auto& [host, ranks] : from.hosts) merge_ranks(into.hosts[host], ranks);
  for (const Placement& placement : from.placement) merge_placement(into.placement, placement);

  combine(into.wall_ns, from.wall_ns);
  if (into.outside_ns && from.outside_ns) {
    combine(*into.outside_ns, *from.outside_ns);
  } else {
    into.outside_ns.reset();
  }
  combine(into.overhead_ns, from.overhead_ns);
  into.region_cost_ns = std::max(into.region_cost_ns, from.region_cost_ns);
  for (const auto& [name, measure] : from.measures) combine(into.measures[name], measure);
  for (const Problem& problem : from.problems) add_problem(into.problems, problem);
  combine(into.code, from.code);
  into.stacks.clear();
  into.process.reset();
  merge_loops(into.loops, from.loops);
  RegionMerger merger{into.regions};
  for (const Region& region : from.regions) merger.add(region);
}

}  // namespace ranklap::detail
