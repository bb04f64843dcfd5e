// Turns the readings of profile.cpu, profile.memory and profile.io into counters. A path shows its
// amounts only if nearly all of its time was measured, so that they can be compared with that time.
// Many bytes in a few long calls are its own in any case.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include <ranklap/base/utf8.hpp>
#include <ranklap/profile/finish.hpp>
#include <ranklap/profile/snapshot.hpp>

namespace ranklap::detail {

class UsageCounters {
 public:
  // This says how one path of a lane appears in the profile.
  struct ShownPath {
    int region;      // its own region, that of its nearest shown ancestor, or no_parent
    bool is_hidden;  // A path that has not run counts as hidden.
    Ticks ticks;
  };

  // `shown(index)` returns a path's ShownPath. Returns what the lane's readings cost.
  template <class Shown>
  Ticks add_lane(const LaneSample& lane, const Shown& shown) {
    std::vector<UsageTotals> own(lane.paths.size());
    std::vector<Ticks> measured(lane.paths.size());  // with the paths inside
    Ticks cost = 0;
    for (const auto& [index, extra] : lane.extras) {
      own[index] = extra.usage;
      measured[index] = extra.usage.ticks;
      cost += extra.usage.cost;
    }
    for (std::size_t i = lane.paths.size(); i-- > 1;) {
      const ShownPath path = shown(i);
      const std::size_t parent = lane.parent_of(i);
      measured[parent] += measured[i];
      if (is_of_other_thread(lane, lane.paths[i])) continue;
      const Ticks missed = path.ticks - measured[i];
      if (!path.is_hidden && missed > path.ticks / 100) note_missed(path.region, missed, lane, i);
      const UsageTotals kept =
          missed > own[i].ticks / 9 ? bytes_kept_by(own[i], own[parent]) : own[i];
      if (path.region != no_parent && kept.ticks + kept.bytes_of_long_calls > 0)
        totals_[path.region].add(kept);
      own[parent].add(own[i]);
      own[parent].add(kept, -1);
    }
    return cost;
  }

  std::size_t counter_count(unsigned resources) const {
    const auto is_shown = [&](const UsageMetric& each) { return (resources & each.resource) != 0; };
    return totals_.size() * static_cast<std::size_t>(std::count_if(usage_metrics.begin(),
                                                                   usage_metrics.end(), is_shown));
  }

  // `resources` are the bits that the channel has asked for.
  void add_to(Profile& profile, int rank, unsigned resources, bool per_rank) const {
    for (const auto& [index, totals] : totals_) {
      Region& region = profile.regions[static_cast<std::size_t>(index)];
      for (std::size_t i = 0; i < usage_metrics.size(); ++i) {
        const UsageMetric& metric = usage_metrics[i];
        std::int64_t amount = totals.amounts[i];
        if (amount <= 0 || (resources & metric.resource) == 0) continue;
        // The readings lie just outside the timed call.
        if (metric.member == &UsageReading::cpu_ns)
          amount = std::min(amount, std::max<std::int64_t>(rounded(region.call_sum_ns), 1));
        region.counters[metric.name] =
            (per_rank ? rank_measure : measure_of)(metric.unit, amount, rank, Rule::sum);
      }
    }
    if (!missed_.empty()) add_problem(profile.problems, problem_of(profile, rank));
  }

 private:
  // If the parent has more bytes, most of the path's own may be among them.
  static UsageTotals bytes_kept_by(const UsageTotals& partly_measured, const UsageTotals& parent) {
    std::int64_t many = 1 << 20;
    for (std::size_t i = 0; i < usage_metrics.size(); ++i)
      many = std::max(many, usage_metrics[i].resource == resource::io ? parent.amounts[i] : 0);
    UsageTotals kept;
    if (partly_measured.bytes_of_long_calls < many) return kept;
    kept.bytes_of_long_calls = partly_measured.bytes_of_long_calls;
    for (std::size_t i = 0; i < usage_metrics.size(); ++i)
      kept.amounts[i] = usage_metrics[i].is_bytes() ? partly_measured.amounts[i] : 0;
    return kept;
  }

  void note_missed(int region, Ticks ticks, const LaneSample& lane, std::size_t index) {
    // Reports are written at the start of MPI_Finalize, so nothing of the program's is missing.
    const Name& name = *lane.paths[index].node->name;
    if (name.kind == RegionKind::mpi && is_mpi_finalize(text_of(name))) return;
    missed_.insert(region);
    if (ticks <= most_missed_) return;
    most_missed_ = ticks;
    worst_ = region;
    worst_is_open_ = lane.paths[index].open_for > ticks / 2;
  }

  Problem problem_of(const Profile& profile, int rank) const {
    const std::string& name = profile.regions[static_cast<std::size_t>(worst_)].name;
    const std::size_t others = missed_.size() - 1;
    return {
        problem::unmeasured_path, missed_.size(),
        concat({in_quotes(name.substr(0, 120)),
                worst_is_open_ ? " is open, and its thread's usage was not read for part of it"
                               : " has calls too short to measure within 1% of their time",
                "; that CPU time, memory and I/O stay with the enclosing region of the same "
                "thread, if there is one.",
                others == 0 ? ""
                            : concat({" The same goes for ", counted(others, "more path"), "."})}),
        rank};
  }

  std::map<int, UsageTotals> totals_;  // by region
  std::set<int> missed_;
  Ticks most_missed_ = 0;
  int worst_ = no_parent;
  bool worst_is_open_ = false;
};

}  // namespace ranklap::detail
