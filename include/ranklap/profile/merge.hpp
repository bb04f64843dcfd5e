// Merges the profiles of different ranks. Any order and grouping gives the same profile, once
// finish_merge has run, so a collective flush and `ranklap merge` agree.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/profile/finish.hpp>
#include <ranklap/profile/merge_loops.hpp>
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

// Merges another profile's regions into a list, one at a time and in their order, so that they
// need never be in memory together.
class RegionMerger {
 public:
  explicit RegionMerger(std::vector<Region>& into) : into_(into) {}

  void add(const Region& region) {
    // Ranks mostly have the same regions in the same order, and then need no index.
    if (!index_) {
      if (common_prefix_ < into_.size() && into_[common_prefix_].parent == region.parent &&
          into_[common_prefix_].name == region.name) {
        return combine(into_[common_prefix_++], region);
      }
      index_.emplace(into_);
    }
    const auto theirs = static_cast<std::size_t>(region.parent);
    const bool same_index = region.parent == no_parent || theirs < common_prefix_;
    const int parent = same_index ? region.parent : later_indices_[theirs - common_prefix_];
    const auto target = static_cast<std::size_t>(
        later_indices_.emplace_back(index_->find_or_reserve(parent, region.name)));
    if (target < into_.size()) return combine(into_[target], region);
    into_.emplace_back(region).parent = parent;
  }

 private:
  std::vector<Region>& into_;
  std::size_t common_prefix_ = 0;   // This many regions at the start of both lists are the same.
  std::vector<int> later_indices_;  // This holds the index that each later region was merged into.
  std::optional<PathIndex> index_;
};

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

  combine(into.wall_ns, from.wall_ns);
  combine(into.overhead_ns, from.overhead_ns);
  into.region_cost_ns = std::max(into.region_cost_ns, from.region_cost_ns);
  for (const auto& [name, measure] : from.measures) combine(into.measures[name], measure);
  for (const Problem& problem : from.problems) add_problem(into.problems, problem);
  into.stacks.clear();
  merge_loops(into.loops, from.loops);
  RegionMerger merger{into.regions};
  for (const Region& region : from.regions) merger.add(region);
}

}  // namespace ranklap::detail
