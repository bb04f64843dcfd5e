// Merges the regions of different ranks, path by path.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include <ranklap/profile/combine.hpp>
#include <ranklap/profile/names.hpp>
#include <ranklap/profile/profile.hpp>
#include <ranklap/profile/tree.hpp>

namespace ranklap::detail {

inline void merge_region(Region& into, const Region& from) {
  if (has_two_names(from) && !has_two_names(into)) copy_names(into, from);
  if (into.outside_mpi_ns || from.outside_mpi_ns) {
    into.outside_mpi_ns = time_outside_mpi(into);
    combine(*into.outside_mpi_ns, time_outside_mpi(from));
  }
  if (from.first_rank < into.first_rank) into.first_visit = from.first_visit;
  merge_fields(into, from);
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
        return merge_region(into_[common_prefix_++], region);
      }
      index_.emplace(into_);
    }
    const auto theirs = static_cast<std::size_t>(region.parent);
    const bool same_index = region.parent == no_parent || theirs < common_prefix_;
    const int parent = same_index ? region.parent : later_indices_[theirs - common_prefix_];
    const auto target = static_cast<std::size_t>(
        later_indices_.emplace_back(index_->find_or_reserve(parent, region.full_name())));
    if (target < into_.size()) return merge_region(into_[target], region);
    into_.emplace_back(region).parent = parent;
  }

 private:
  std::vector<Region>& into_;
  std::size_t common_prefix_ = 0;   // the regions that start both lists alike
  std::vector<int> later_indices_;  // where each later region went
  std::optional<PathIndex> index_;
};

}  // namespace ranklap::detail
