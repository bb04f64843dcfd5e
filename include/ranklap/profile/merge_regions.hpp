// Merges the regions of different ranks, path by path.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include <ranklap/profile/combine.hpp>
#include <ranklap/profile/merge_samples.hpp>
#include <ranklap/profile/names.hpp>
#include <ranklap/profile/profile.hpp>
#include <ranklap/profile/tree.hpp>

namespace ranklap::detail {

// A region that holds no MPI calls spends all its time outside them.
inline Spread time_outside_mpi(const Region& region) {
  return region.outside_mpi_ns.value_or(region.inclusive_ns);
}

inline void combine(Region& into, const Region& from) {
  if (has_two_names(from) && !has_two_names(into)) copy_names(into, from);
  into.kind = std::max(into.kind, from.kind);
  into.rank_count += from.rank_count;
  into.open = into.open || from.open;
  into.estimated = into.estimated || from.estimated;
  combine(into.calls, from.calls);
  if (into.outside_mpi_ns || from.outside_mpi_ns) {
    into.outside_mpi_ns = time_outside_mpi(into);
    combine(*into.outside_mpi_ns, time_outside_mpi(from));
  }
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
  add_samples(into.samples, from.samples);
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
          into_[common_prefix_].full_name() == region.full_name()) {
        return combine(into_[common_prefix_++], region);
      }
      index_.emplace(into_);
    }
    const auto theirs = static_cast<std::size_t>(region.parent);
    const bool same_index = region.parent == no_parent || theirs < common_prefix_;
    const int parent = same_index ? region.parent : later_indices_[theirs - common_prefix_];
    const auto target = static_cast<std::size_t>(
        later_indices_.emplace_back(index_->find_or_reserve(parent, region.full_name())));
    if (target < into_.size()) return combine(into_[target], region);
    into_.emplace_back(region).parent = parent;
  }

 private:
  std::vector<Region>& into_;
  std::size_t common_prefix_ = 0;   // This many regions at the start of both lists are the same.
  std::vector<int> later_indices_;  // This holds the index that each later region was merged into.
  std::optional<PathIndex> index_;
};

}  // namespace ranklap::detail
