#include "compare/cause_changes.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>

#include <ranklap/output/notes.hpp>

#include "compare/diff.hpp"
#include "findings/causes.hpp"
#include "findings/words.hpp"

namespace ranklap::command {
namespace {

using Runs = std::vector<CauseAmounts>;

struct CauseInfo {
  Cause cause;
  const char* topic;
  const char* quantity;
  std::string_view unit;
  const char* option;  // what both sides need, or null if every new profile has the data
};

constexpr std::array<CauseInfo, 11> cause_table = {{
    {Cause::shared_core, "Shared core", "the number of ranks with too few cores", "count", nullptr},
    {Cause::slow_host, "Slow host", "the delay on the slowest host", "ns", nullptr},
    {Cause::work, "Work", "a rank's time outside MPI", "ns", "profile.mpi"},
    {Cause::imbalance, "Imbalance", "the time lost to the slowest rank", "ns", nullptr},
    {Cause::waiting, "Waiting", "a rank's time in MPI", "ns", "profile.mpi"},
    {Cause::communication, "Communication", "the time in MPI that even work would leave", "ns",
     "profile.mpi"},
    {Cause::starting_mpi, "Starting MPI", "a rank's time in the calls that start and end MPI", "ns",
     "profile.mpi"},
    {Cause::off_cpu, "Off the CPU", "a rank's time off the CPU", "ns", "profile.cpu"},
    {Cause::io_time, "I/O", "the time in regions that move much data", "ns", "profile.io"},
    {Cause::io_bytes, "I/O", "the data that all ranks read and write", "bytes", "profile.io"},
    {Cause::memory, "Memory", "the rise of a rank's peak", "bytes", "profile.memory"},
}};

std::string place_in(const Profile& profile, int region) {
  return region == no_parent ? "" : "in " + quoted_path(profile.regions, region);
}

void add_placement(CauseAmounts& run, const Profile& profile, const Causes& causes) {
  if (!profile.placement.empty()) {
    CauseAmounts::Amount& shared = run.amounts[Cause::shared_core];
    for (const SharedCores& group : causes.shared_cores)
      shared.value += static_cast<double>(group.ranks.size());
  }
  if (causes.lacks_host_times) return;
  CauseAmounts::Amount& slow = run.amounts[Cause::slow_host];
  if (causes.slow_hosts)
    slow = {causes.slow_hosts->loss(), "on " + printable(causes.slow_hosts->hosts.front())};
}

void add_balance(CauseAmounts& run, const Profile& profile, const Causes& causes) {
  CauseAmounts::Amount& imbalance = run.amounts[Cause::imbalance];
  // An imbalance that the placement explains counts there.
  if (causes.reason != Reason::shared_core && causes.reason != Reason::slow_host) {
    if (causes.imbalance && !causes.evens_out)
      imbalance = {causes.imbalance->loss(), place_in(profile, causes.imbalance->region)};
    if (causes.efficiency) {
      imbalance.value = std::max(
          imbalance.value, causes.efficiency->max_outside_ns - causes.efficiency->mean_outside_ns);
    }
  }
  if (!causes.efficiency) return;
  const Measure& inside = profile.measures.at(detail::time_in_mpi_metric);
  const int call = highest_region(profile, [](const Region& region) {
    return is_communication(region) ? region.self_ns.sum : 0;
  });
  run.amounts[Cause::work] = {causes.efficiency->mean_outside_ns};
  run.amounts[Cause::waiting] = {inside.value.sum / inside.rank_count, place_in(profile, call)};
  run.amounts[Cause::communication] = {causes.efficiency->elapsed_ns -
                                       causes.efficiency->max_outside_ns};
  CauseAmounts::Amount& starting = run.amounts[Cause::starting_mpi];
  for (const Region& region : profile.regions) {
    if (starts_or_ends_mpi(region)) starting.value += region.self_ns.sum / region.rank_count;
  }
}

void add_resources(CauseAmounts& run, const Profile& profile, const Causes& causes) {
  if (has_counter(profile, cpu_time_counter)) {
    run.amounts[Cause::off_cpu] = {causes.off_cpu.all_regions_ns,
                                   place_in(profile, causes.off_cpu.region)};
  }
  double io_ns = 0;
  double io_bytes = 0;
  double growth = 0;
  for (const Region& region : profile.regions) {
    io_ns += moves_much_data(region) ? static_cast<double>(region.self_ns.max) : 0;
    io_bytes += is_own_code_or_file_call(region) ? bytes_moved_by(region) : 0;
    growth += counter_of(region, growth_counter).sum / static_cast<double>(profile.ranks.size());
  }
  if (has_io_counters(profile)) {
    run.amounts[Cause::io_time] = {io_ns, place_in(profile, find_most_io(profile))};
    run.amounts[Cause::io_bytes] = {io_bytes, place_in(profile, find_most_io(profile))};
  }
  if (has_counter(profile, growth_counter))
    run.amounts[Cause::memory] = {growth, place_in(profile, find_most_growth(profile))};
}

// Returns statistics of no runs unless all of them can tell the cause.
RunStatistics statistics_of(const Runs& runs, Cause cause) {
  RunStatistics statistics;
  for (const CauseAmounts& run : runs) {
    const auto found = run.amounts.find(cause);
    if (found == run.amounts.end()) return {};
    statistics.add(found->second.value, detail::exact_time);
  }
  return statistics;
}

// With several runs on each side the spread rules out chance, so a smaller change counts.
bool is_notable(const Change& change, std::string_view unit, double wall_ns) {
  const double size = std::fabs(change.amount());
  if (size == 0 || change.is_noise()) return false;
  if (unit == "bytes") return size >= std::max(4 * mebibyte, 0.1 * change.a.mean);
  const double share = change.a.runs > 1 && change.b.runs > 1 ? 0.01 : significant_share;
  return unit != "ns" || size >= std::max(1e6, share * wall_ns);
}

Finding change_finding(const CauseInfo& info, const Change& change, const Runs& a, const Runs& b) {
  const bool rose = change.amount() > 0;
  const std::string& place = (rose ? b : a).back().amounts.at(info.cause).place;
  return {
      info.topic,
      concat({info.quantity, rose ? " rose from " : " fell from ",
              detail::measure_text(change.a.mean, info.unit), " to ",
              detail::measure_text(change.b.mean, info.unit), ".",
              place.empty() ? "" : concat({" ", rose ? "B" : "A", " has the most ", place, "."})})};
}

std::optional<detail::Efficiency> mean_efficiency(const Runs& runs) {
  detail::Efficiency total;  // Its figures are ratios, so sums serve as well as means.
  for (const CauseAmounts& run : runs) {
    if (!run.efficiency) return std::nullopt;
    total.mean_outside_ns += run.efficiency->mean_outside_ns;
    total.max_outside_ns += run.efficiency->max_outside_ns;
    total.elapsed_ns += run.efficiency->elapsed_ns;
  }
  return total;
}

std::string other_causes_text(bool any_changed, const std::vector<std::string_view>& options) {
  std::string text = any_changed ? "no other changed" : "none changed";
  if (options.empty()) return text + ".";
  text += " that the data can show. Give both sides ";
  for (std::size_t i = 0; i < options.size(); ++i)
    append(text, {i == 0 ? "" : i + 1 == options.size() ? " and " : ", ", options[i]});
  return text + " to compare the rest.";
}

}  // namespace

CauseAmounts amounts_of_causes(const Profile& profile, const HostTimes& host_times) {
  const Causes causes = find_causes(profile, host_times);
  CauseAmounts run{static_cast<double>(profile.wall_ns.max), causes.efficiency, {}};
  add_placement(run, profile, causes);
  add_balance(run, profile, causes);
  add_resources(run, profile, causes);
  return run;
}

std::vector<Finding> changed_causes(const Runs& a, const Runs& b) {
  std::vector<Finding> found;
  std::vector<std::string_view> missing_options;
  for (const CauseInfo& info : cause_table) {
    const Change change{statistics_of(a, info.cause), statistics_of(b, info.cause)};
    if (!change.is_new() && !change.is_gone()) {
      if (is_notable(change, info.unit, std::min(a.back().wall_ns, b.back().wall_ns)))
        found.push_back(change_finding(info, change, a, b));
    } else if (info.option != nullptr &&
               std::count(missing_options.begin(), missing_options.end(), info.option) == 0) {
      missing_options.emplace_back(info.option);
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
