// Merges the profiles of different ranks. Any order and grouping gives the same profile, once
// finish_merge has run, so a collective flush and `ranklap merge` agree.
#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/profile/profile.hpp>
#include <ranklap/profile/text.hpp>
#include <ranklap/profile/tree.hpp>

namespace ranklap::detail {

inline bool has_rank(const std::vector<int>& sorted, int rank) {
  return std::binary_search(sorted.begin(), sorted.end(), rank);
}

inline bool shares_ranks(const Profile& a, const Profile& b) {
  return std::any_of(b.ranks.begin(), b.ranks.end(),
                     [&](int rank) { return has_rank(a.ranks, rank); });
}

[[gnu::noinline]] inline void add_problem(std::vector<Problem>& problems, const Problem& problem) {
  const auto place = std::find_if(problems.begin(), problems.end(),
                                  [&](const Problem& mine) { return mine.kind >= problem.kind; });
  if (place == problems.end() || place->kind != problem.kind) {
    problems.insert(place, problem);
    return;
  }
  place->count += problem.count;
  if (problem.rank < place->rank) {
    place->rank = problem.rank;
    place->message = problem.message;
  }
}

inline void combine(Region& into, const Region& from) {
  into.kind = std::max(into.kind, from.kind);
  into.rank_count += from.rank_count;
  into.open = into.open || from.open;
  into.estimated = into.estimated || from.estimated;
  combine(into.calls, from.calls);
  combine(into.inclusive_ns, from.inclusive_ns);
  combine(into.self_ns, from.self_ns);
  into.call_min_ns = std::min(into.call_min_ns, from.call_min_ns);
  into.call_max_ns = std::max(into.call_max_ns, from.call_max_ns);
  into.call_sum_ns += from.call_sum_ns;
  into.error_ns = std::max(into.error_ns, from.error_ns);
  if (from.first_rank < into.first_rank) {
    into.first_rank = from.first_rank;
    into.first_visit = from.first_visit;
  }
  for (const auto& [name, counter] : from.counters) combine(into.counters[name], counter);
  merge_sorted(into.per_rank, from.per_rank,
               [](const RankTime& a, const RankTime& b) { return a.rank < b.rank; });
}

inline void merge_regions(std::vector<Region>& into, const std::vector<Region>& from) {
  // Ranks mostly have the same regions in the same order, and then need no index.
  std::size_t alike = 0;
  for (; alike < std::min(into.size(), from.size()); ++alike) {
    if (into[alike].parent != from[alike].parent || into[alike].name != from[alike].name) break;
    combine(into[alike], from[alike]);
  }
  if (alike == from.size()) return;

  PathIndex index{into};
  std::vector<int> place(from.size());
  for (std::size_t i = 0; i < alike; ++i) place[i] = static_cast<int>(i);
  for (std::size_t i = alike; i < from.size(); ++i) {
    const Region& region = from[i];
    const int parent =
        region.parent == no_parent ? no_parent : place[static_cast<std::size_t>(region.parent)];
    place[i] = index.find_or_reserve(parent, region.name);
    if (static_cast<std::size_t>(place[i]) < into.size()) {
      combine(into[static_cast<std::size_t>(place[i])], region);
    } else {
      into.push_back(region);
      into.back().parent = parent;
    }
  }
}

// Each key keeps the value of the lowest rank that has it. Needs the ranks still unmerged.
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

// The two must not share ranks. A profile with no ranks is the neutral element.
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

  combine(into.wall_ns, from.wall_ns);
  combine(into.overhead_ns, from.overhead_ns);
  into.region_cost_ns = std::max(into.region_cost_ns, from.region_cost_ns);
  for (const auto& [name, measure] : from.measures) combine(into.measures[name], measure);
  for (const Problem& problem : from.problems) add_problem(into.problems, problem);
  into.stacks.clear();
  merge_loops(into.loops, from.loops);
  merge_regions(into.regions, from.regions);
}

// Once all is merged: sorts the regions, and describes the whole in the metadata.
inline void finish_merge(Profile& profile) {
  sort_regions(profile);
  constexpr std::size_t named_hosts = 8;
  std::string hosts;
  std::size_t count = 0;
  for (const auto& host : profile.hosts) {
    if (++count <= named_hosts) hosts += concat({count == 1 ? "" : ",", host.first});
  }
  if (count > named_hosts) hosts += concat({" and ", decimal(count - named_hosts), " more"});
  for (const auto& [key, value] :
       {std::pair{"hosts", hosts}, {"ranks", decimal(profile.ranks.size())}}) {
    profile.metadata[key] = value;
    profile.metadata_varies.erase(key);
  }
}

}  // namespace ranklap::detail
