#include "analysis/causes.hpp"

#include <algorithm>
#include <cstddef>

namespace ranklap::command {
namespace {

// This is the use of the CPU in the time that an imbalance is about, summed over the ranks.
struct ImbalanceCpu {
  CpuUse use;
  double extra_ns = 0;  // The slowest rank used about this much more than the mean.
};

ImbalanceCpu cpu_in(const Profile& profile, const Imbalance& imbalance) {
  const std::vector<CpuUse> use = cpu_use_of(profile);
  const auto first = static_cast<std::size_t>(imbalance.region);
  if (imbalance.region == no_parent || use[first].time_ns == 0) return {};
  ImbalanceCpu found;
  std::vector<bool> is_part(use.size());
  for (std::size_t i = first; i < use.size(); ++i) {
    const Region& region = profile.regions[i];
    const bool is_inside =
        region.parent != no_parent && is_part[static_cast<std::size_t>(region.parent)];
    const bool is_apart = imbalance.in_self && use[i].time_ns > 0;
    is_part[i] = i == first || (is_inside && !is_apart && region.kind != RegionKind::mpi);
    if (!is_part[i]) continue;
    found.use.add(region);
    const Spread cpu = counter_of(region, cpu_time_counter);
    if (cpu.max_rank == imbalance.time.max_rank)
      found.extra_ns += lost_to_imbalance(cpu, region.rank_count);
  }
  return found;
}

// Returns whether an amount is uneven enough to account for the imbalance. A machine that is busy
// stretches times unevenly, so the amount need not keep step with them.
bool accounts_for(const Imbalance& imbalance, double extra, double mean) {
  return extra > 0 && extra >= mean * std::min(0.2, 0.5 * imbalance.loss() / imbalance.mean());
}

// Returns the name of one of the program's counts that is highest on the slowest rank, or "".
std::string count_behind(const Profile& profile, const Imbalance& imbalance) {
  if (imbalance.region == no_parent) return {};
  const Region& region = region_at(profile, imbalance.region);
  for (const auto& [name, counter] : region.counters) {
    if (!counter.has_rate || counter.value.max_rank != imbalance.time.max_rank) continue;
    const double extra = lost_to_imbalance(counter.value, region.rank_count);
    if (accounts_for(imbalance, extra, counter.value.sum / region.rank_count)) return name;
  }
  return {};
}

double threads_per_core(const Causes& causes, int rank) {
  const SharedCores* group = group_of(causes.shared_cores, rank);
  return group == nullptr ? 1 : group->threads_per_core();
}

// Returns whether the slowest rank gets less of a core than the quickest, or takes turns with
// another rank on a single one. Either makes equal work look uneven.
bool is_held_back_by_its_cores(const Causes& causes) {
  const Spread& time = causes.imbalance->time;
  const SharedCores* group = group_of(causes.shared_cores, time.max_rank);
  return group != nullptr && ((group->cores.size() == 1 && group->ranks.size() > 1) ||
                              group->threads_per_core() > threads_per_core(causes, time.min_rank));
}

// What was measured comes first, and then what the placement suggests.
void find_reason(const Profile& profile, Causes& causes) {
  const Imbalance& imbalance = *causes.imbalance;
  const auto [cpu, extra_cpu] = cpu_in(profile, imbalance);
  const bool has_cpu = cpu.time_ns > 0;
  const bool sleeps = has_cpu && cpu.is_asleep() && cpu.off_cpu_ns() > cpu.cpu_ns;
  const double mean_cpu = cpu.cpu_ns / imbalance.rank_count;
  const double crowding = threads_per_core(causes, imbalance.time.max_rank);
  const bool sharing_suffices =
      crowding > 1 && 1.25 * crowding * mean_cpu >= static_cast<double>(imbalance.time.max);
  causes.count_name = count_behind(profile, imbalance);
  causes.extra_cpu_ns = extra_cpu;
  if (!causes.count_name.empty()) {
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

// A host whose ranks have more to do, or too few cores, is not slow in itself.
void find_hosts(const Profile& profile, const HostTimes& host_times, Causes& causes) {
  if (causes.reason == Reason::more_counted || causes.reason == Reason::shared_core) return;
  const Imbalance& imbalance = *causes.imbalance;
  const TimeByHost in_run = time_outside_mpi_by_host(profile);
  const TimeByHost in_region = host_times.of(profile, imbalance.region, imbalance.in_self);
  causes.slow_hosts = find_slow_hosts(profile, in_run, no_parent);
  if (!causes.slow_hosts) causes.slow_hosts = find_slow_hosts(profile, in_region, imbalance.region);
  const auto has_several_ranks = [](const auto& host) { return host.second.size() > 1; };
  causes.lacks_host_times =
      in_run.empty() && in_region.empty() && profile.hosts.size() > 1 &&
      std::any_of(profile.hosts.begin(), profile.hosts.end(), has_several_ranks);
  if (!causes.slow_hosts || !causes.has_imbalance()) return;
  const std::vector<std::string>& hosts = causes.slow_hosts->hosts;
  if (std::count(hosts.begin(), hosts.end(), host_of(profile, imbalance.time.max_rank)) != 0)
    causes.reason = Reason::slow_host;
}

}  // namespace

Causes find_causes(const Profile& profile, const HostTimes& host_times,
                   const std::vector<const Profile*>& others) {
  Causes causes;
  causes.efficiency = detail::efficiency_of(profile);
  causes.shared_cores = find_shared_cores(profile, others);
  causes.off_cpu = find_off_cpu(profile);
  if (profile.ranks.size() > 1) causes.imbalance = ImbalanceSearch{profile}.find();
  if (causes.has_imbalance()) find_reason(profile, causes);
  if (causes.imbalance) find_hosts(profile, host_times, causes);
  return causes;
}

}  // namespace ranklap::command
