// Turns a snapshot of the lanes into the regions, loops and stacks of a one-rank Profile.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/base/buffers.hpp>
#include <ranklap/base/metric_names.hpp>
#include <ranklap/base/problems.hpp>
#include <ranklap/base/text.hpp>
#include <ranklap/base/units.hpp>
#include <ranklap/base/utf8.hpp>
#include <ranklap/profile/code_addresses.hpp>
#include <ranklap/profile/counts.hpp>
#include <ranklap/profile/efficiency.hpp>
#include <ranklap/profile/filter.hpp>
#include <ranklap/profile/finish.hpp>
#include <ranklap/profile/names.hpp>
#include <ranklap/profile/profile.hpp>
#include <ranklap/profile/report_size.hpp>
#include <ranklap/profile/snapshot.hpp>
#include <ranklap/profile/tree.hpp>
#include <ranklap/profile/usage.hpp>

namespace ranklap::detail {

// A View says which parts of the recording one channel wants.
struct View {
  Filter filter;
  bool per_rank = false;
  std::function<bool(const KnownMetric&)> shows_metric = {};
  unsigned resources = 0;  // bits of `resource`
  bool shows_call_sites = false;
};

struct RankContext {
  int rank = 0;
  std::string host;
  double ns_per_tick = 1;
  Ticks began = 0;              // when recording first started
  double region_cost = 0;       // ticks to time one call
  std::size_t room = SIZE_MAX;  // the size at which the builder gives up
};

class ProfileBuilder {
 public:
  ProfileBuilder(Profile& profile, const View& view, const RankContext& context)
      : profile_(profile), view_(view), context_(context), index_(profile.regions) {}

  // Returns false if it has given up, so that the profile is of no use.
  bool build(const Snapshot& snapshot) {
    const std::size_t lanes = view_.filter.main_thread_only
                                  ? std::min<std::size_t>(1, snapshot.lanes.size())
                                  : snapshot.lanes.size();
    for (std::size_t lane = 0; lane < lanes; ++lane)
      add_lane(snapshot.lanes[lane], static_cast<int>(lane), snapshot.ticks);
    for (std::size_t i = 0; i < profile_.regions.size(); ++i)
      finish(profile_.regions[i], totals_[i]);
    size_ += usage_.counter_count(view_.resources) * counter_size;
    if (!is_within_room()) return false;
    usage_.add_to(profile_, context_.rank, view_.resources, view_.per_rank);
    for (const auto& [place, total] : counts_)
      set_count(profile_, profile_.regions[at(place.first)], place.second, total, view_.per_rank);
    for (const auto& [name, loop] : loops_) {
      profile_.loops.push_back({name,
                                1,
                                count_of(loop.calls),
                                spread(std::max<Ticks>(loop.first - context_.began, 0)),
                                spread(loop.busiest),
                                {}});
    }
    profile_.wall_ns = spread(snapshot.ticks);
    profile_.outside_ns = spread(std::max<Ticks>(snapshot.ticks - in_roots_, 0));
    profile_.overhead_ns = spread(std::min(static_cast<Ticks>(overhead_), snapshot.ticks));
    profile_.region_cost_ns = ns(context_.region_cost);
    if (!view_.filter.hides(RegionKind::mpi) && has_mpi_calls_) add_mpi_share(snapshot.mpi);
    return true;
  }

 private:
  static constexpr double untimed_cost = 0.25;  // as a share of a timed call's

  // Timing a call shifts how its ends overlap the work around it, typically by this share of what
  // the timing costs. All samples of a path shift alike, so no number of them averages it out.
  static constexpr double sample_bias = 0.5;

  // Totals holds one shown region's time on the lane being added, and on all lanes so far.
  struct Totals {
    Ticks lane_inclusive = 0;
    Ticks lane_self = 0;
    Ticks inclusive = 0;
    Ticks self = 0;
    Ticks all_lanes = 0;
    Ticks in_workers = 0;  // the most that one worker spent in the regions inside it
    int lanes = 0;
    Ticks shortest = INT64_MAX;
    Ticks longest = 0;
    std::uint64_t calls = 0;
    double variance = 0;
    Ticks lane_mpi = 0;  // this and the next: in the MPI calls inside the region
    Ticks mpi = 0;
  };

  struct LoopTotals {
    std::uint64_t calls = 0;
    Ticks first = INT64_MAX;
    Ticks on_lane = 0;
    Ticks busiest = 0;
  };

  // A PathState describes one path of the lane being added.
  struct PathState {
    Ticks ticks = 0;        // with the estimate for untimed calls
    int shown = no_parent;  // its region, or that of its nearest shown ancestor
    bool in_branch = false;
    bool needed = false;  // it or a descendant ran while the manager was recording
    bool in_mpi = false;
    bool hidden = false;
    bool of_other_thread = false;
  };

  bool is_within_room() const { return size_ <= context_.room; }

  static std::size_t at(int index) { return static_cast<std::size_t>(index); }

  template <class Number>
  Nanoseconds ns(Number ticks) const {
    return rounded(static_cast<double>(ticks) * context_.ns_per_tick);
  }

  Spread spread(Ticks ticks) const { return spread_of(ns(ticks), context_.rank); }

  static double estimate_untimed(const PathSample& path, const ExtraSample& extra) {
    if (extra.untimed_calls == 0) return 0;
    const std::uint64_t timed = path.calls - std::min(path.calls, extra.untimed_calls);
    const double mean = extra.sums.weight >= 1
                            ? extra.sums.ticks / extra.sums.weight
                            : static_cast<double>(path.ticks) /
                                  static_cast<double>(std::max<std::uint64_t>(timed, 1));
    return mean * static_cast<double>(extra.untimed_calls);
  }

  // Estimates can overshoot, but no region's children outlast it, and no lane outlasts the
  // recording. Those that would are scaled down together. Parents come before their children.
  static void add_estimates(std::vector<PathState>& states, const LaneSample& lane, Ticks wall) {
    std::vector<double> timed(states.size());  // this and the next: sums over a path's children
    std::vector<double> untimed(states.size());
    for (std::size_t i = 1; i < states.size(); ++i)
      timed[lane.parent_of(i)] += static_cast<double>(lane.paths[i].ticks);
    for (const auto& [index, extra] : lane.extras)
      untimed[lane.parent_of(index)] += estimate_untimed(lane.paths[index], extra);
    for (const auto& [index, extra] : lane.extras) {
      const std::size_t parent = lane.parent_of(index);
      const bool is_outermost = parent == 0 || is_of_other_thread(lane, lane.paths[parent]);
      const double room = std::max(
          static_cast<double>(is_outermost ? wall : states[parent].ticks) - timed[parent], 0.0);
      const double share = untimed[parent] > room ? room / untimed[parent] : 1;
      states[index].ticks += static_cast<Ticks>(share * estimate_untimed(lane.paths[index], extra));
    }
  }

  // A worker may count for its team's region without ever entering one.
  static bool has_amounts(const ExtraSample& extra) {
    const auto is_not_0 = [](const auto& entry) { return entry.second > 0; };
    return std::any_of(extra.counts.begin(), extra.counts.end(), is_not_0) ||
           std::any_of(extra.amounts.begin(), extra.amounts.end(), is_not_0);
  }

  static std::vector<PathState> path_states_of(const LaneSample& lane, Ticks wall) {
    std::vector<PathState> states(lane.paths.size());
    for (const auto& [index, extra] : lane.extras)
      states[index].needed = lane.has_joined_team && has_amounts(extra);
    for (std::size_t i = states.size(); i-- > 1;) {
      const PathSample& path = lane.paths[i];
      states[i].of_other_thread = is_of_other_thread(lane, path);
      states[i].ticks = path.ticks;
      if (states[i].needed || path.calls > 0 || path.ticks > 0) {
        states[i].needed = states[lane.parent_of(i)].needed = true;
      }
    }
    const bool any_untimed =
        std::any_of(lane.extras.begin(), lane.extras.end(),
                    [](const auto& extra) { return extra.second.untimed_calls > 0; });
    if (any_untimed) add_estimates(states, lane, wall);
    if (lane.has_moved_scopes) cover_children(states, lane);
    return states;
  }

  // A scope that ended on another thread may have ended before a region inside it did.
  static void cover_children(std::vector<PathState>& states, const LaneSample& lane) {
    std::vector<Ticks> in_children(states.size());
    for (std::size_t i = states.size(); i-- > 1;) {
      states[i].ticks = std::max(states[i].ticks, in_children[i]);
      in_children[lane.parent_of(i)] += states[i].ticks;
    }
  }

  void add_lane(const LaneSample& lane, int number, Ticks wall) {
    if (lane.paths.empty()) return;
    std::vector<PathState> states = path_states_of(lane, wall);
    if (profile_.regions.empty()) {
      const std::size_t regions = std::min(states.size(), context_.room / region_size + 1);
      reserve_mapped(profile_.regions, regions);
      reserve_mapped(totals_, regions);
      index_.reserve(regions);
    }
    double timed_calls = 0;
    Ticks mpi_ticks = 0;
    Ticks in_roots = 0;
    for (std::size_t i = 1; i < states.size(); ++i) {
      const PathSample& path = lane.paths[i];
      PathState& state = states[i];
      if (!state.needed) continue;
      const PathState& parent = states[lane.parent_of(i)];

      timed_calls += static_cast<double>(path.calls);
      state.in_mpi = parent.in_mpi || path.node->name->kind == RegionKind::mpi;
      if (state.in_mpi && !parent.in_mpi) add_mpi_call(path, state.ticks, parent.shown, mpi_ticks);
      add_path(path, state, parent);
      if (!state.hidden && parent.shown == no_parent) in_roots += state.ticks;
      if (!is_within_room()) return;
    }
    for (const auto& [index, extra] : lane.extras) {
      timed_calls -= (1 - untimed_cost) * static_cast<double>(extra.untimed_calls);
      if (!states[index].needed) continue;
      const double variance = variance_of(lane.paths[index], states[index], extra);
      if (!states[index].hidden && extra.untimed_calls > 0) {
        profile_.regions[at(states[index].shown)].estimated = true;
        totals_[at(states[index].shown)].variance += variance;
      }
      if (!states[index].hidden) {  // What has outlasted a region is taken from the next outer one.
        const int outer = states[lane.parent_of(index)].shown;
        totals_[at(states[index].shown)].lane_self += extra.after_stop;
        if (outer != no_parent) totals_[at(outer)].lane_self -= extra.after_stop;
        if (outer == no_parent) in_roots += extra.after_stop;
      }
      // The amounts of a hidden region stay with its parent, as its time does.
      if (states[index].shown != no_parent) add_amounts(states[index].shown, extra);
      if (extra.untimed_calls > 0 && lane.paths[index].node->name->kind == RegionKind::iteration)
        note_estimated_loop(*lane.paths[index].node->name, variance);
    }
    const auto shown = [&](std::size_t i) -> UsageCounters::ShownPath {
      return {states[i].shown, states[i].hidden || !states[i].needed, states[i].ticks};
    };
    const Ticks readings = view_.resources == 0 ? 0 : usage_.add_lane(lane, shown);
    overhead_ =
        std::max(overhead_, timed_calls * context_.region_cost + static_cast<double>(readings));
    mpi_ticks_ = std::max(mpi_ticks_, mpi_ticks);
    in_roots_ = std::max(in_roots_, in_roots);
    close_lane(states);
    if (lane.innermost != 0) add_stack(lane, number);
  }

  // Starting and ending MPI is no communication, and does not count in mpi.share.
  void add_mpi_call(const PathSample& path, Ticks ticks, int caller, Ticks& lane_total) {
    has_mpi_calls_ = true;
    const std::string_view call = text_of(*path.node->name);
    if (call == "MPI_Session_init" || call == "MPI_Session_finalize") {
      session_ticks_ += ticks;
    } else if (!is_mpi_init(call) && !is_mpi_finalize(call)) {
      lane_total += ticks;
      for (; caller != no_parent; caller = profile_.regions[at(caller)].parent)
        totals_[at(caller)].lane_mpi += ticks;
    }
  }

  void add_path(const PathSample& path, PathState& state, const PathState& parent) {
    RegionNames names{*path.node->name};
    if (view_.shows_call_sites) name_call_site(names, *path.node->name, profile_.code);
    const RegionKind kind = names.kind;
    const std::string& name = names.short_name;
    const std::size_t size = region_size + text_size(name) + text_size(names.full_name);
    if (path.open_for >= 0) size_ += size;  // It is also in the thread's stack.
    if (kind == RegionKind::iteration && loops_.count(name) == 0) size_ += size;
    if (kind == RegionKind::iteration) add_to_loop(loops_[name], path, state.ticks);
    state.in_branch = view_.filter.in_branch(name, names.full_name, parent.in_branch);
    // A Caliper loop is a region itself, and is shown once.
    const Name& outer = *path.node->up().name;
    const bool repeats_loop = kind == RegionKind::iteration && outer.kind == RegionKind::loop &&
                              same_text(outer, *path.node->name);
    state.hidden =
        repeats_loop || !state.in_branch || !view_.filter.shows(name, names.full_name, kind);
    state.shown = state.hidden ? parent.shown : index_.find_or_reserve(parent.shown, names.key());
    if (state.hidden) return;

    if (at(state.shown) == profile_.regions.size()) {
      Region& added = profile_.regions.emplace_back();
      set_names(added, std::move(names));
      added.parent = parent.shown;
      added.first_visit = state.shown;
      totals_.emplace_back();
      size_ += size;
    }
    Region& region = profile_.regions[at(state.shown)];
    region.kind = std::max(region.kind, kind);
    region.open = region.open || path.open_for >= 0;
    Totals& totals = totals_[at(state.shown)];
    // A call may have begun before the start.
    totals.calls += std::max<std::uint64_t>(path.calls, state.of_other_thread ? 0 : 1);
    totals.lane_inclusive += state.ticks;
    totals.lane_self += state.ticks;
    if (parent.shown != no_parent) totals_[at(parent.shown)].lane_self -= state.ticks;
    totals.shortest = std::min(totals.shortest, path.shortest);
    totals.longest = std::max({totals.longest, path.longest, path.open_for});
  }

  static void add_to_loop(LoopTotals& loop, const PathSample& path, Ticks ticks) {
    for (const PathNode* outer = &path.node->up(); outer->depth > 0; outer = &outer->up()) {
      if (outer->name == path.node->name) return;  // The outer iteration includes this time.
    }
    loop.calls += path.calls;
    loop.first = std::min(loop.first, path.node->created);
    loop.on_lane += ticks;
  }

  // An estimate that had to be scaled down was off by at least as much as it lost.
  double variance_of(const PathSample& path, const PathState& state,
                     const ExtraSample& extra) const {
    const double shift = sample_bias * context_.region_cost * static_cast<double>(path.calls);
    const double lost =
        estimate_untimed(path, extra) - static_cast<double>(state.ticks - path.ticks);
    return std::max(extra.sums.variance, 0.0) + shift * shift + lost * lost;
  }

  // A loop's times are shown in many places that do not show its region.
  void note_estimated_loop(const Name& name, double variance) {
    add_problem(profile_.problems,
                {problem::estimated_loop, 1,
                 concat({"the time in the loop ", in_quotes(text_of(name)),
                         " is estimated from a sample of its iterations, with a standard error of ",
                         duration_text(std::sqrt(variance) * context_.ns_per_tick),
                         ". With loop-report all are timed."}),
                 context_.rank});
  }

  void add_amounts(int shown, const ExtraSample& extra) {
    for (const auto& [name, amount] : extra.counts) {
      if (!is_within_room()) return;
      const auto [total, is_new] = counts_.try_emplace({shown, valid_utf8(text_of(*name))}, 0.0);
      total->second += amount;
      if (is_new) size_ += counter_size + text_size(total->first.second);
    }
    Region& region = profile_.regions[at(shown)];
    for (const auto& [metric, amount] : extra.amounts) {
      if (amount == 0 || !view_.shows_metric(*metric)) continue;
      Measure& counter = region.counters[metric->name];
      if (counter.rank_count == 0) size_ += counter_size;
      const std::int64_t total = apply(metric->rule, counter.value.max, amount);
      counter = (view_.per_rank ? rank_measure : measure_of)(metric->unit, total, context_.rank,
                                                             metric->rule);
    }
  }

  // A rank's time for a path is that of its busiest lane.
  void close_lane(const std::vector<PathState>& states) {
    for (const PathState& state : states) {
      if (state.shown == no_parent) continue;
      Totals& totals = totals_[at(state.shown)];
      totals.all_lanes += totals.lane_inclusive;
      totals.lanes += totals.lane_inclusive > 0 ? 1 : 0;
      if (state.of_other_thread) totals.in_workers = std::max(totals.in_workers, -totals.lane_self);
      totals.inclusive = std::max(totals.inclusive, std::exchange(totals.lane_inclusive, 0));
      totals.self = std::max(totals.self, std::exchange(totals.lane_self, 0));
      totals.mpi = std::max(totals.mpi, std::exchange(totals.lane_mpi, 0));
    }
    for (auto& entry : loops_) {
      entry.second.busiest = std::max(entry.second.busiest, std::exchange(entry.second.on_lane, 0));
    }
  }

  // The stack is not filtered, because where a thread is stuck matters whatever the report shows.
  void add_stack(const LaneSample& lane, int number) {
    Stack stack{context_.rank, context_.host, number, {}};
    for (std::size_t place = lane.innermost; place != 0; place = lane.parent_of(place)) {
      const PathSample& path = lane.paths[place];
      if (path.open_for < 0 && path.node->has_stopped()) continue;
      RegionNames names{*path.node->name};
      const Nanoseconds open_ns = ns(std::max<Ticks>(path.open_for, 0));
      stack.frames.push_back(
          {std::move(names.short_name), open_ns, {}, std::move(names.full_name)});
    }
    std::reverse(stack.frames.begin(), stack.frames.end());
    // The start of a region of the thread that began the team is not known here.
    for (std::size_t i = stack.frames.size() - 1; lane.has_joined_team && i > 0; --i)
      stack.frames[i - 1].open_ns = std::max(stack.frames[i - 1].open_ns, stack.frames[i].open_ns);
    stack.frames.back().detail = valid_utf8(lane.note);
    profile_.stacks.push_back(std::move(stack));
  }

  void add_threads(Region& region, const Totals& totals) {
    const double mean = static_cast<double>(totals.all_lanes) / totals.lanes;
    const double imbalance = std::max(1 - mean / static_cast<double>(totals.inclusive), 0.0);
    const auto measure = view_.per_rank ? rank_measure : measure_of;
    region.counters[thread_count_metric] = measure("count", totals.lanes, context_.rank, Rule::max);
    region.counters[thread_imbalance_metric] =
        measure("ppm", rounded(1e6 * imbalance), context_.rank, Rule::max);
    size_ += 2 * counter_size;
  }

  void finish(Region& region, Totals totals) {
    totals.calls = std::max<std::uint64_t>(totals.calls, 1);
    // While a region waits for a worker's regions, the time is theirs.
    totals.self = std::min(totals.self, std::max<Ticks>(totals.inclusive - totals.in_workers, 0));
    if (totals.lanes > 1 && is_within_room()) add_threads(region, totals);
    region.rank_count = 1;
    region.first_rank = context_.rank;
    region.calls = count_of(totals.calls);
    region.inclusive_ns = spread(totals.inclusive);
    region.self_ns = spread(totals.self);
    // A call that is open, or that crosses the start, counts for less than its length.
    const Ticks mean = totals.all_lanes / static_cast<Ticks>(totals.calls);
    region.call_min_ns = ns(std::clamp<Ticks>(totals.shortest, 0, mean));
    region.call_max_ns = ns(std::clamp(totals.longest, mean, totals.all_lanes));
    region.call_sum_ns = static_cast<double>(ns(totals.all_lanes));
    if (region.estimated) region.error_ns = ns(std::sqrt(totals.variance));
    if (totals.mpi > 0 && !view_.filter.hides(RegionKind::mpi))
      region.outside_mpi_ns = spread(std::max<Ticks>(totals.inclusive - totals.mpi, 0));
    if (view_.per_rank) {
      region.per_rank.push_back({context_.rank, totals.calls, region.inclusive_ns.max,
                                 region.self_ns.max,
                                 region.inclusive_ns.max - time_outside_mpi(region).max});
    }
  }

  // A program that uses only sessions has no MPI_Init, and its span is the whole recording.
  void add_mpi_share(const MpiSpan& span) {
    const Ticks wall = std::max<Ticks>(span.recorded - (span.begin == 0 ? session_ticks_ : 0), 1);
    const double share =
        static_cast<double>(mpi_ticks_) / static_cast<double>(std::max(wall, mpi_ticks_));
    profile_.measures["mpi.share"] = rank_measure("ppm", rounded(share * 1e6), context_.rank);
    const Ticks inside = std::min(mpi_ticks_, wall);
    profile_.measures[time_in_mpi_metric] =
        rank_measure("ns", ns(inside), context_.rank, Rule::sum);
    profile_.measures[time_outside_mpi_metric] =
        rank_measure("ns", ns(wall - inside), context_.rank, Rule::sum);
  }

  Profile& profile_;
  const View& view_;
  const RankContext& context_;
  PathIndex index_;
  std::vector<Totals> totals_;  // parallel to the profile's regions
  std::map<std::string, LoopTotals> loops_;
  std::map<std::pair<int, std::string>, double> counts_;  // by region and name
  UsageCounters usage_;
  std::size_t size_ = 0;  // as report_size.hpp counts it
  double overhead_ = 0;
  Ticks in_roots_ = 0;  // this and the next: of the lane that has the most
  Ticks mpi_ticks_ = 0;
  Ticks session_ticks_ = 0;
  bool has_mpi_calls_ = false;
};

}  // namespace ranklap::detail
