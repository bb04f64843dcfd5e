// Decides which regions a table folds into one row under their parent, for the option fold_below.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <ranklap/output/notes.hpp>
#include <ranklap/profile/profile.hpp>

namespace ranklap::detail {

// A FoldedRow stands for the small children of one region, and for all that lies inside them.
struct FoldedRow {
  std::size_t regions = 0;
  double time_sum = 0;  // over all ranks
  std::uint64_t calls = 0;
  bool is_estimated = false;
  std::map<std::string, double> totals;  // by metric
};

struct FoldedRows {
  std::vector<bool> is_folded;  // empty if none is
  std::map<int, FoldedRow> by_parent;

  bool hides(std::size_t region) const { return !is_folded.empty() && is_folded[region]; }
};

// A region is small if its slowest rank is under that share of the run, each of its amounts is
// under that share of the metric's, and all regions inside it are small too. An open one never is.
inline std::vector<bool> small_regions(const Profile& profile, double share, bool is_flat) {
  const std::vector<Region>& regions = profile.regions;
  std::map<std::string, double> totals;
  for (const Region& region : regions) {
    for (const auto& [name, counter] : region.counters) totals[name] += total_of(counter);
  }
  std::vector<bool> is_small(regions.size(), true);
  for (std::size_t i = regions.size(); i-- > 0;) {
    const Region& region = regions[i];
    const auto time = static_cast<double>((is_flat ? region.self_ns : region.inclusive_ns).max);
    const auto is_large = [&](const auto& entry) {
      const Measure& counter = entry.second;
      return counter.rule == Rule::sum && counter.value.sum > share * totals[entry.first];
    };
    if (region.open || time >= share * static_cast<double>(profile.wall_ns.max) ||
        std::any_of(region.counters.begin(), region.counters.end(), is_large)) {
      is_small[i] = false;
    }
    if (!is_small[i] && region.parent != no_parent)
      is_small[static_cast<std::size_t>(region.parent)] = false;
  }
  return is_small;
}

inline FoldedRows fold_small_regions(const Profile& profile, double share, bool is_flat) {
  if (share <= 0) return {};
  FoldedRows folded{small_regions(profile, share, is_flat), {}};
  std::vector<int> row_of(profile.regions.size());  // the key in by_parent
  for (std::size_t i = 0; i < row_of.size(); ++i) {
    if (!folded.is_folded[i]) continue;
    const Region& region = profile.regions[i];
    const auto parent = static_cast<std::size_t>(region.parent);
    const bool is_outermost = region.parent == no_parent || !folded.is_folded[parent];
    row_of[i] = is_outermost ? region.parent : row_of[parent];
    FoldedRow& row = folded.by_parent[row_of[i]];
    ++row.regions;
    row.calls += region.calls.sum;
    row.is_estimated = row.is_estimated || region.estimated;
    if (is_outermost) row.time_sum += (is_flat ? region.self_ns : region.inclusive_ns).sum;
    for (const auto& [name, counter] : region.counters)
      row.totals[name] = apply(counter.rule, row.totals[name], total_of(counter));
  }
  // One region takes no more room than the row that would stand for it.
  for (std::size_t i = 0; i < row_of.size(); ++i) {
    if (!folded.is_folded[i] || folded.by_parent.at(row_of[i]).regions > 1) continue;
    folded.is_folded[i] = false;
    folded.by_parent.erase(row_of[i]);
  }
  return folded;
}

// The note gives the amounts of the folded regions, since the metrics' own tables have no row for
// them.
inline std::string folding_note(const Profile& profile, const FoldedRows& folded, double share) {
  std::string amounts;
  for (const Metric& metric : profile.metrics()) {
    double sum = 0;
    for (const auto& [parent, row] : folded.by_parent) {
      if (const auto total = row.totals.find(metric.name); total != row.totals.end())
        sum += total->second;
    }
    if (sum == 0 || !metric.per_region || metric.rule != Rule::sum) continue;
    append(amounts, {amounts.empty() ? " Together they have " : ", ",
                     measure_text(sum, metric.unit), " of ", printable(metric.name)});
  }
  return concat({"Small regions are those under ", fixed(100 * share, 2),
                 "% of the run and of each metric that adds up.", amounts,
                 amounts.empty() ? "" : "."});
}

}  // namespace ranklap::detail
