// Works out why a run lost time. `report` words the result as findings, and `diff` compares it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <ranklap/profile/efficiency.hpp>

#include "findings/imbalance.hpp"
#include "findings/resource_use.hpp"
#include "findings/shared_cores.hpp"
#include "findings/slow_hosts.hpp"
#include "input/host_times.hpp"

namespace ranklap::command {

// Why the slowest rank of an imbalance is slow.
enum class Reason {
  unknown,
  more_counted,      // it has more of something that the program counts
  more_cpu_time,     // it computes for longer
  same_cpu_time,     // it is off the CPU for longer
  may_share_a_core,  // it shares a core, but so do the quick ranks
  shared_core,
  slow_host,
};

struct Causes {
  std::optional<detail::Efficiency> efficiency;
  std::vector<SharedCores> shared_cores;
  std::optional<SlowHosts> slow_hosts;
  std::optional<Imbalance> imbalance;
  // Other regions make up for the imbalance, so that no rank waits in MPI or finishes early.
  bool evens_out = false;
  Reason reason = Reason::unknown;
  std::string uneven_count;  // for Reason::more_counted
  std::string even_count;    // a count in the imbalance's region that no rank has more of
  double extra_cpu_ns = 0;   // for Reason::more_cpu_time
  bool lacks_host_times = false;
  double stagger_ns = 0;  // see stagger_of()
  OffCpu off_cpu;

  bool has_imbalance() const { return imbalance && !imbalance->is_slight && !evens_out; }
};

// Returns how far the slowest rank of an imbalance is above the mean in a value that `rank_count`
// ranks have. The others count as 0. A merge keeps only two ranks' values, and any other is taken
// to be the mean.
inline double excess_in(const Spread& value, int rank_count, const Imbalance& imbalance) {
  const double mean = value.sum / imbalance.rank_count;
  if (value.max_rank == imbalance.time.max_rank) return static_cast<double>(value.max) - mean;
  if (value.min_rank == imbalance.time.max_rank) return static_cast<double>(value.min) - mean;
  return rank_count <= 2 ? -mean : 0;
}

// Returns for each region whether its self time is in the time that the imbalance is about.
inline std::vector<bool> parts_of(const Profile& profile, const Imbalance& imbalance) {
  std::vector<bool> is_part;
  for (const Region& region : profile.regions) {
    const bool is_inside =
        region.parent != no_parent && is_part[static_cast<std::size_t>(region.parent)];
    is_part.push_back(static_cast<int>(is_part.size()) == imbalance.region ||
                      (is_inside && !imbalance.in_self && region.kind != RegionKind::mpi));
  }
  return is_part;
}

struct ImbalanceCpu {
  CpuUse use;           // in the imbalance's time, and all that was measured with it
  double mean_ns = 0;   // a rank's use in the imbalance's time alone, roughly
  double extra_ns = 0;  // how much more the slowest rank used, roughly
};

// Short calls are measured together with their parent. If they are MPI calls, a rank that spins in
// them uses as much CPU time as the one that it waits for, so their share is taken out again.
inline ImbalanceCpu cpu_in(const Profile& profile, const Imbalance& imbalance) {
  const std::vector<int> holders = cpu_holders_of(profile);
  const std::vector<bool> is_part = parts_of(profile, imbalance);
  std::set<int> holders_of_parts;
  for (std::size_t i = 0; i < holders.size(); ++i) {
    if (is_part[i]) holders_of_parts.insert(holders[i]);
  }
  if (holders_of_parts.empty() || holders_of_parts.count(no_parent) != 0) return {};
  ImbalanceCpu found;
  double extra_time_elsewhere = 0;
  for (std::size_t i = 0; i < holders.size(); ++i) {
    if (holders_of_parts.count(holders[i]) == 0) continue;
    const Region& region = profile.regions[i];
    found.use.add(region);
    if (const Measure* cpu = find_measure(region.counters, cpu_time_counter))
      found.extra_ns += excess_in(cpu->value, cpu->rank_count, imbalance);
    if (!is_part[i])
      extra_time_elsewhere += excess_in(region.self_ns, region.rank_count, imbalance);
  }
  const double cpu_share = found.use.cpu_ns / std::max(found.use.time_ns, 1.0);
  found.mean_ns = cpu_share * imbalance.mean();
  found.extra_ns -= cpu_share * extra_time_elsewhere;
  // What is not time off the CPU is CPU time, unless several threads ran.
  if (cpu_share < 1.05)
    found.extra_ns = std::max(found.extra_ns, imbalance.loss() - found.use.off_cpu_ns());
  return found;
}

// Returns whether an amount is uneven enough to account for the imbalance. A machine that is busy
// stretches times unevenly, so the amount need not keep step with them.
inline bool accounts_for(const Imbalance& imbalance, double extra, double mean) {
  return extra > 0 && extra >= mean * std::min(0.2, 0.5 * imbalance.loss() / imbalance.mean());
}

// Notes one of the program's counts that accounts for the imbalance, and one that is even.
inline void compare_counts(const Profile& profile, Causes& causes) {
  const Imbalance& imbalance = *causes.imbalance;
  if (imbalance.region == no_parent) return;
  const Region& region = region_at(profile, imbalance.region);
  for (const auto& [name, counter] : region.counters) {
    if (!counter.has_rate) continue;
    const double extra = lost_to_imbalance(counter.value, region.rank_count);
    if (!accounts_for(imbalance, extra, counter.value.sum / region.rank_count)) {
      causes.even_count = name;
    } else if (counter.value.max_rank == imbalance.time.max_rank) {
      causes.uneven_count = name;
      return;
    }
  }
}

inline double threads_per_core(const Causes& causes, int rank) {
  const SharedCores* group = group_of(causes.shared_cores, rank);
  return group == nullptr ? 1 : group->threads_per_core();
}

// Returns whether the slowest rank gets less of a core than the quickest, or takes turns with
// another rank on a single one. Either makes equal work look uneven.
inline bool is_held_back_by_its_cores(const Causes& causes) {
  const Spread& time = causes.imbalance->time;
  const SharedCores* group = group_of(causes.shared_cores, time.max_rank);
  return group != nullptr && ((group->cores.size() == 1 && group->ranks.size() > 1) ||
                              group->threads_per_core() > threads_per_core(causes, time.min_rank));
}

// What was measured comes first, and then what the placement suggests.
inline void find_reason(const Profile& profile, Causes& causes) {
  const Imbalance& imbalance = *causes.imbalance;
  const auto [cpu, mean_cpu, extra_cpu] = cpu_in(profile, imbalance);
  const bool has_cpu = cpu.time_ns > 0;
  const bool sleeps = has_cpu && cpu.is_asleep() && cpu.off_cpu_ns() > cpu.cpu_ns;
  const double crowding = threads_per_core(causes, imbalance.time.max_rank);
  const bool sharing_suffices =
      crowding > 1 && 1.25 * crowding * mean_cpu >= static_cast<double>(imbalance.time.max);
  compare_counts(profile, causes);
  causes.extra_cpu_ns = extra_cpu;
  if (!causes.uneven_count.empty()) {
    causes.reason = Reason::more_counted;
  } else if (!sleeps && accounts_for(imbalance, extra_cpu, mean_cpu)) {
    causes.reason = Reason::more_cpu_time;
  } else if (!sleeps && (is_held_back_by_its_cores(causes) || sharing_suffices)) {
    causes.reason = Reason::shared_core;
  } else if (has_cpu) {
    causes.reason = Reason::same_cpu_time;
  } else if (crowding > 1) {
    causes.reason = Reason::may_share_a_core;
  }
}

// Leaves out the hosts on which ranks have less of a core than the quickest rank has.
inline TimeByHost without_crowded_hosts(TimeByHost times, const Causes& causes) {
  const double of_quickest = threads_per_core(causes, causes.imbalance->time.min_rank);
  for (const SharedCores& group : causes.shared_cores) {
    if (group.threads_per_core() > of_quickest) times.erase(group.host);
  }
  return times;
}

// A host whose ranks have more to do, or too few cores, is not slow in itself.
inline void find_hosts(const Profile& profile, const HostTimes& host_times, Causes& causes) {
  if (causes.reason == Reason::more_counted || causes.reason == Reason::shared_core) return;
  const Imbalance& imbalance = *causes.imbalance;
  const TimeByHost in_run = time_outside_mpi_by_host(profile);
  const TimeByHost in_region = host_times.of(profile, imbalance.region, imbalance.in_self);
  causes.slow_hosts = find_slow_hosts(profile, without_crowded_hosts(in_run, causes), no_parent);
  if (!causes.slow_hosts) {
    causes.slow_hosts =
        find_slow_hosts(profile, without_crowded_hosts(in_region, causes), imbalance.region);
  }
  const auto has_several_ranks = [](const auto& host) { return host.second.size() > 1; };
  causes.lacks_host_times =
      in_run.empty() && in_region.empty() && profile.hosts.size() > 1 &&
      std::any_of(profile.hosts.begin(), profile.hosts.end(), has_several_ranks);
  if (!causes.slow_hosts || !causes.has_imbalance()) return;
  const std::vector<std::string>& hosts = causes.slow_hosts->hosts;
  if (std::count(hosts.begin(), hosts.end(), host_of(profile, imbalance.time.max_rank)) != 0)
    causes.reason = Reason::slow_host;
}

// Returns how much longer the last rank to save had run than the first, if that could pass for an
// imbalance, and otherwise 0. The watchdog's ranks each save at a moment of their own.
inline double stagger_of(const Profile& profile) {
  const auto stagger = static_cast<double>(profile.wall_ns.max - profile.wall_ns.min);
  const bool is_save =
      detail::is_one_of(profile.reason, "checkpoint|stall") || starts_with(profile.reason, "SIG");
  return is_save && is_significant(profile, stagger) ? stagger : 0;
}

// `others` are the other components of the same launch, whose ranks compete for the same cores.
inline Causes find_causes(const Profile& profile, const HostTimes& host_times,
                          const std::vector<const Profile*>& others = {}) {
  Causes causes;
  causes.efficiency = detail::efficiency_of(profile);
  causes.shared_cores = find_shared_cores(profile, others);
  causes.off_cpu = find_off_cpu(profile);
  if (profile.ranks.size() > 1) causes.imbalance = find_imbalance(profile);
  causes.stagger_ns = stagger_of(profile);
  if (causes.stagger_ns > 0 && causes.imbalance &&
      !is_significant(profile, causes.imbalance->loss() - causes.stagger_ns))
    causes.imbalance.reset();
  causes.evens_out = causes.has_imbalance() && is_made_up_for(profile, causes.imbalance->loss());
  if (causes.has_imbalance()) find_reason(profile, causes);
  if (causes.imbalance && !causes.evens_out) find_hosts(profile, host_times, causes);
  return causes;
}

}  // namespace ranklap::command
