// Says which causes of lost time differ between two sets of runs.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ranklap/output/notes.hpp>
#include <ranklap/profile/efficiency.hpp>

#include "compare/diff.hpp"
#include "findings/causes.hpp"
#include "findings/finding.hpp"
#include "findings/words.hpp"
#include "input/host_times.hpp"

namespace ranklap::command {

// What one cause cost in one run.
struct CauseAmount {
  const char* topic;
  const char* quantity;
  std::string_view unit;
  const char* option;  // what both sides need, or null if every new profile has the data
  bool is_known;       // whether the run's data can tell it
  double value;
  std::string place{};  // the region or host that has most of it, if any
  double delayed = 0;   // how much of it may be the time of a delay, which has its own amount
  bool grows_with_run = false;  // then only a change of its share of the run counts
};

struct CauseAmounts {
  double wall_ns = 0;
  std::optional<detail::Efficiency> efficiency;
  std::vector<CauseAmount> amounts;  // the same causes for every run
  std::string transport{};           // empty if it is unknown
  bool has_local_tcp = false;
};

inline std::string place_in(const Profile& profile, int region) {
  return region == no_parent ? "" : "in " + quoted_path(profile.regions, region);
}

inline void add_placement(std::vector<CauseAmount>& amounts, const Profile& profile,
                          const Causes& causes) {
  const Delay& queued = causes.delays.queued;
  amounts.push_back({"Waiting for a core", "the time lost to ranks that had no core", "ns", nullptr,
                     queued.is_known, queued.cost_ns, "", 0, true});
  double crowded = 0;
  for (const SharedCores& group : causes.shared_cores)
    crowded += static_cast<double>(group.ranks.size());
  amounts.push_back({"Shared core", "the number of ranks with too few cores", "count", nullptr,
                     !profile.placement.empty(), crowded});
  const std::optional<SlowHosts>& slow = causes.slow_hosts;
  amounts.push_back({"Slow host", "the delay on the slowest host", "ns", nullptr,
                     !causes.lacks_host_times, slow ? slow->loss() : 0,
                     slow ? "on " + printable(slow->hosts.front()) : ""});
}

inline void add_balance(std::vector<CauseAmount>& amounts, const Profile& profile,
                        const Causes& causes) {
  const bool has_mpi = causes.efficiency.has_value();
  const detail::Efficiency run = causes.efficiency.value_or(detail::Efficiency{});
  double delayed = 0;
  for (const Delay* delay : {&causes.delays.queued, &causes.delays.asleep, &causes.delays.io})
    delayed += delay->matters ? delay->mean() : 0;
  const double delayed_in_mpi = causes.delayed_in_mpi_ns;
  const auto uneven_work = [](const std::optional<detail::Efficiency>& of) {
    return of ? of->max_outside_ns - of->mean_outside_ns : 0;
  };
  const double within_part = uneven_work(detail::efficiency_of(causes.compared(profile)));
  amounts.push_back({"Work", "a rank's time outside MPI", "ns", "profile.mpi", has_mpi,
                     run.mean_outside_ns, "", delayed});
  CauseAmount imbalance{"Imbalance", "the time lost to the slowest rank", "ns", nullptr, true, 0};
  // An imbalance that the placement explains counts there.
  if (causes.reason != Reason::shared_core && causes.reason != Reason::slow_host) {
    if (causes.imbalance && !causes.evens_out) {
      imbalance.value = causes.imbalance->loss();
      imbalance.place = place_in(profile, causes.imbalance->region);
    }
    imbalance.value = std::max(imbalance.value, within_part);
  }
  imbalance.delayed = causes.reason == Reason::delayed ? imbalance.value : causes.delayed_ns;
  amounts.push_back(imbalance);
  const Measure* const inside =
      has_mpi ? &profile.measures.at(detail::time_in_mpi_metric) : nullptr;
  const int call = highest_region(profile, [](const Region& region) {
    return is_communication(region) ? region.self_ns.sum : 0;
  });
  amounts.push_back({"Waiting", "a rank's time in MPI", "ns", "profile.mpi", has_mpi,
                     has_mpi ? inside->value.sum / inside->rank_count : 0, place_in(profile, call),
                     delayed_in_mpi + causes.delayed_ns});
  amounts.push_back({"Communication", "the time in MPI that even work would leave", "ns",
                     "profile.mpi", has_mpi, run.communication_ns(), "", delayed_in_mpi});
  amounts.push_back({"Coupling", "the time in calls with other programs or components", "ns",
                     "profile.mpi", has_mpi,
                     run.coupled_ns + std::max(uneven_work(run) - within_part, 0.0)});
  double starting = 0;
  for (const Region& region : profile.regions) {
    if (starts_or_ends_mpi(region)) starting += region.self_ns.sum / region.rank_count;
  }
  amounts.push_back({"Starting MPI", "a rank's time in the calls that start and end MPI", "ns",
                     "profile.mpi", has_mpi, starting, "",
                     causes.delays.queued.matters ? starting : 0});
}

inline void add_resources(std::vector<CauseAmount>& amounts, const Profile& profile,
                          const Causes& causes) {
  const Delays& delays = causes.delays;
  amounts.push_back({"Off the CPU", "a rank's time off the CPU", "ns", "profile.cpu",
                     has_counter(profile, cpu_time_counter) || delays.asleep.is_known,
                     std::max(causes.off_cpu.all_regions_ns, delays.asleep.cost_ns),
                     place_in(profile, causes.off_cpu.region)});
  double io_ns = 0;
  double io_bytes = 0;
  double growth = 0;
  for (const Region& region : profile.regions) {
    growth += counter_of(region, growth_counter).sum / static_cast<double>(profile.ranks.size());
    if (!moves_much_data(profile, region)) continue;
    io_ns += static_cast<double>(region.self_ns.max);
    io_bytes += bytes_moved_by(region);
  }
  const std::string most_io = place_in(profile, find_most_io(profile));
  const bool has_bytes = has_io_counters(profile) || delays.io.is_known;
  amounts.push_back({"I/O", "the time that moving data may take", "ns", "profile.io", has_bytes,
                     std::max(io_ns, delays.io.cost_ns), most_io});
  amounts.push_back({"I/O", "the data that all ranks read and write", "bytes", "profile.io",
                     has_bytes, std::max(io_bytes, delays.bytes_read + delays.bytes_written),
                     most_io});
  amounts.push_back({"Memory", "the rise of a rank's peak", "bytes", "profile.memory",
                     has_counter(profile, growth_counter), growth,
                     place_in(profile, find_most_growth(profile))});
}

// Returns statistics of no runs unless all of them can tell the cause.
inline RunStatistics statistics_of(const std::vector<CauseAmounts>& runs, std::size_t cause) {
  RunStatistics statistics;
  for (const CauseAmounts& run : runs) {
    if (!run.amounts[cause].is_known) return {};
    statistics.add(run.amounts[cause].value);
  }
  return statistics;
}

// Returns whether a change follows from that of the delays, or of the run's length.
inline bool follows_from_others(const std::vector<CauseAmounts>& a,
                                const std::vector<CauseAmounts>& b, std::size_t cause,
                                const Change& change) {
  Change delayed;
  Change share;
  for (const auto& [runs, side] : {std::pair{&a, &Change::a}, {&b, &Change::b}}) {
    for (const CauseAmounts& run : *runs) {
      (delayed.*side).add(run.amounts[cause].delayed);
      (share.*side).add(run.amounts[cause].value / std::max(run.wall_ns, 1.0));
    }
  }
  if (a.back().amounts[cause].grows_with_run) return std::fabs(share.amount()) < significant_share;
  return delayed.amount() / change.amount() >= 0.7;
}

// With several runs on each side the spread rules out chance, so a smaller change counts.
inline bool is_notable(const Change& change, std::string_view unit, double wall_ns) {
  const double size = std::fabs(change.amount());
  if (size == 0 || change.is_noise()) return false;
  if (unit == "bytes") return size >= std::max(4 * mebibyte, 0.1 * change.a.mean);
  const double share = change.a.runs > 1 && change.b.runs > 1 ? 0.01 : significant_share;
  return unit != "ns" || size >= std::max(1e6, share * wall_ns);
}

// `cause` is that of the side on which it costs more.
inline Finding change_finding(const CauseAmount& cause, const Change& change) {
  const bool rose = change.amount() > 0;
  std::string text = concat({cause.quantity, rose ? " rose from " : " fell from ",
                             detail::measure_text(change.a.mean, cause.unit), " to ",
                             detail::measure_text(change.b.mean, cause.unit), "."});
  if (!cause.place.empty()) append(text, {rose ? " B" : " A", " has the most ", cause.place, "."});
  return {cause.topic, text};
}

inline std::optional<detail::Efficiency> mean_efficiency(const std::vector<CauseAmounts>& runs) {
  detail::Efficiency total;  // Its figures are ratios, so sums serve as well as means.
  for (const CauseAmounts& run : runs) {
    if (!run.efficiency) return std::nullopt;
    total.mean_outside_ns += run.efficiency->mean_outside_ns;
    total.max_outside_ns += run.efficiency->max_outside_ns;
    total.elapsed_ns += run.efficiency->elapsed_ns;
    total.coupled_ns += run.efficiency->coupled_ns;
  }
  return total;
}

inline std::string other_causes_text(bool any_changed,
                                     const std::vector<std::string_view>& options) {
  std::string text = any_changed ? "no other changed" : "none changed";
  if (options.empty()) return text + ".";
  text += " that the data can show. Give both sides ";
  for (std::size_t i = 0; i < options.size(); ++i)
    append(text, {i == 0 ? "" : i + 1 == options.size() ? " and " : ", ", options[i]});
  return text + " to compare the rest.";
}

inline CauseAmounts amounts_of_causes(const Profile& profile, const HostTimes& host_times,
                                      const CallTree& samples) {
  const Causes causes =
      find_causes(profile, host_times, samples, {}, coupling_of_programs(profile, {}));
  CauseAmounts run{static_cast<double>(profile.wall_ns.max), causes.efficiency, {}};
  add_placement(run.amounts, profile, causes);
  add_balance(run.amounts, profile, causes);
  add_resources(run.amounts, profile, causes);
  run.transport = printable(known_transport(profile).value_or(""));
  const auto is_local = [](const NetworkUse& use) { return use.has_local_tcp; };
  run.has_local_tcp = run.transport == "tcp" &&
                      (profile.hosts.size() == 1 ||
                       std::any_of(profile.network.begin(), profile.network.end(), is_local));
  return run;
}

inline std::string transports_of(const std::vector<CauseAmounts>& runs, bool says_where = false) {
  std::set<std::string> all;
  for (const CauseAmounts& run : runs)
    all.insert(run.transport + (says_where && run.has_local_tcp ? " (also within hosts)" : ""));
  return joined(all, " or ");
}

// Each side needs at least one run.
inline std::vector<Finding> changed_causes(const std::vector<CauseAmounts>& a,
                                           const std::vector<CauseAmounts>& b) {
  std::vector<Finding> found;
  const bool is_same_kind = transports_of(a) == transports_of(b);
  if (const std::string of_a = transports_of(a, is_same_kind),
      of_b = transports_of(b, is_same_kind);
      !of_a.empty() && !of_b.empty() && of_a != of_b)
    found.push_back(
        {"Network", concat({"MPI's transport changed from ", of_a, " to ", of_b, "."})});
  std::vector<std::string_view> missing_options;
  for (std::size_t i = 0; i < a.back().amounts.size(); ++i) {
    const Change change{statistics_of(a, i), statistics_of(b, i)};
    const CauseAmount& cause = (change.amount() > 0 ? b : a).back().amounts[i];
    if (!change.is_new() && !change.is_gone()) {
      if (is_notable(change, cause.unit, std::min(a.back().wall_ns, b.back().wall_ns)) &&
          !follows_from_others(a, b, i, change))
        found.push_back(change_finding(cause, change));
    } else if (cause.option != nullptr &&
               std::count(missing_options.begin(), missing_options.end(), cause.option) == 0) {
      missing_options.emplace_back(cause.option);
    }
  }
  found.push_back({"Causes", other_causes_text(!found.empty(), missing_options)});
  const auto of_a = mean_efficiency(a);
  const auto of_b = mean_efficiency(b);
  if (of_a && of_b) {
    found.push_back({"Efficiency", concat({"A has ", detail::efficiency_text(*of_a), ". B has ",
                                           detail::efficiency_text(*of_b), "."})});
  }
  return found;
}

}  // namespace ranklap::command
