// Merges the profiles of different ranks. Any order and grouping gives the same profile, once
// finish_merge has run, so a collective flush and `ranklap merge` agree. Only samples that had to
// be thinned may differ.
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
#include <ranklap/profile/thin_samples.hpp>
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
    // The addresses in a save are for its owner alone, and a merged file is not.
    into.process.reset();
    into.mpi.reset();
    return;
  }
  if (from.ranks.front() < into.ranks.front()) {
    into.name = from.name;
    into.run_id = from.run_id;
    into.reason = from.reason;
  }
  merge_metadata(into, from);
  merge_fields(into, from);
  std::vector<int>& missing = into.missing_ranks;
  missing.erase(std::remove_if(missing.begin(), missing.end(),
                               [&](int rank) { return has_rank(into.ranks, rank); }),
                missing.end());
  merge_loops(into.loops, from.loops);
  RegionMerger merger{into.regions};
  for (const Region& region : from.regions) merger.add(region);
  thin_samples(into);
}

}  // namespace ranklap::detail
