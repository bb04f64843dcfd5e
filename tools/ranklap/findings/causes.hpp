// Works out why a run lost time. `report` words the result as findings, and `diff` compares it.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <ranklap/profile/efficiency.hpp>

#include "findings/coupling.hpp"
#include "findings/delays.hpp"
#include "findings/imbalance.hpp"
#include "findings/resource_use.hpp"
#include "findings/sampled_time.hpp"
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
  delayed,           // one of its delays may account for the loss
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
  Delays delays;
  int queued_region = no_parent;  // the region that waits longest for a core, with profile.cpu
  // The delay that may account for the most of the imbalance, and how much all of them may.
  Delay Delays::*slowed_by = nullptr;
  double delayed_ns = 0;
  double delayed_in_mpi_ns = 0;  // see delays_in_mpi()
  double communication_ns = 0;   // the time in MPI that even work and no delays would leave
  std::shared_ptr<const Coupling> coupling;
  const CoupledPart* part = nullptr;    // the part of it that the other causes are about
  std::optional<Profile> part_profile;  // only if the profile holds other parts too

  // Only the ranks of one part are expected to have equal work.
  const Profile& compared(const Profile& whole) const {
    return part_profile ? *part_profile : whole;
  }
  const Profile& compared(const Profile&& whole) const = delete;
  double coupled_wait_ns() const { return part != nullptr ? part->wait_ns : 0; }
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

// Ranks that were seldom queued had a core when they needed one, whatever their placement.
inline const SharedCores* crowded_group(const Causes& causes, int rank) {
  const Delay& queued = causes.delays.queued;
  return queued.is_known && !queued.matters ? nullptr : group_of(causes.shared_cores, rank);
}

inline double threads_per_core(const Causes& causes, int rank) {
  const SharedCores* group = crowded_group(causes, rank);
  return group == nullptr ? 1 : group->threads_per_core();
}

// Returns how long the rank that was queued the longest would be if its job had the host alone.
inline double time_lost_to_sharing(const Profile& profile, const Causes& causes) {
  const std::size_t worst = causes.delays.queued.worst();
  const double awake =
      static_cast<double>(profile.wall_ns.max) - causes.delays.asleep.by_rank[worst];
  return (1 - 1 / threads_per_core(causes, profile.ranks[worst])) * awake;
}

// Returns whether the slowest rank gets less of a core than the quickest, or takes turns with
// another rank on a single one. Either makes equal work look uneven.
inline bool is_held_back_by_its_cores(const Causes& causes) {
  const Spread& time = causes.imbalance->time;
  const SharedCores* group = crowded_group(causes, time.max_rank);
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

// Returns how much longer a host's ranks may have been queued than the quickest rank.
inline double extra_time_queued(const Profile& profile, const Delay& queued,
                                const std::string& host) {
  const std::vector<int>& ranks = profile.hosts.at(host);
  double sum = 0;
  for (const int rank : ranks) sum += queued.at_most(place_of_rank(profile, rank));
  return std::max(sum / static_cast<double>(ranks.size()) - queued.least(), 0.0);
}

// A host whose ranks have more to do, or too few cores, is not slow in itself.
inline void find_hosts(const Profile& profile, const HostTimes& host_times, Causes& causes) {
  if (causes.reason == Reason::more_counted || causes.reason == Reason::shared_core) return;
  const Imbalance& imbalance = *causes.imbalance;
  const TimeByHost in_run = time_outside_mpi_by_host(causes.compared(profile));
  const TimeByHost in_region = host_times.of(profile, imbalance.region, imbalance.in_self);
  causes.slow_hosts = find_slow_hosts(profile, without_crowded_hosts(in_run, causes), no_parent);
  if (!causes.slow_hosts) {
    causes.slow_hosts =
        find_slow_hosts(profile, without_crowded_hosts(in_region, causes), imbalance.region);
  }
  if (const std::optional<SlowHosts>& slow = causes.slow_hosts;
      slow &&
      2 * extra_time_queued(profile, causes.delays.queued, slow->hosts.front()) > slow->loss())
    causes.slow_hosts.reset();
  const auto has_several_ranks = [](const auto& host) { return host.second.size() > 1; };
  causes.lacks_host_times =
      in_run.empty() && in_region.empty() && profile.hosts.size() > 1 &&
      std::any_of(profile.hosts.begin(), profile.hosts.end(), has_several_ranks);
  if (!causes.slow_hosts || !causes.has_imbalance()) return;
  const std::vector<std::string>& hosts = causes.slow_hosts->hosts;
  if (std::count(hosts.begin(), hosts.end(), host_of(profile, imbalance.time.max_rank)) != 0)
    causes.reason = Reason::slow_host;
}

// Takes from the imbalance what the slowest rank's delays may account for. It is not known when a
// rank was queued, so all of that time may be part of the loss.
inline void take_delays_from_imbalance(const Profile& profile, Causes& causes) {
  const Imbalance& imbalance = *causes.imbalance;
  const Delays& delays = causes.delays;
  const double loss = imbalance.loss();
  const std::size_t slowest = place_of_rank(profile, imbalance.time.max_rank);
  double queued = delays.queued.at_most(slowest) * (1 - 1.0 / imbalance.rank_count);
  // Queues that are alike on all ranks stretch a large loss, but do not make one.
  const double stretch = loss * share_of_run(profile, delays.queued.at_most(slowest));
  const bool is_large =
      share_of_run(profile, loss - stretch) >= 0.1 || share_of_run(profile, loss) >= 0.25;
  const bool is_stretched = is_large && queued > loss / 2 &&
                            delays.queued.at_most(slowest) <= 1.25 * delays.queued.mean();
  if (is_stretched) queued = stretch;
  const std::array<std::pair<double, Delay Delays::*>, 3> parts{
      {{queued, &Delays::queued},
       {delays.asleep.above_mean(slowest), &Delays::asleep},
       {delays.io.above_mean(slowest), &Delays::io}}};
  double largest = 0;
  for (const auto& [part, delay] : parts) {
    causes.delayed_ns = std::min(causes.delayed_ns + part, loss);
    // The queue's part is only a bound, so it yields to another that covers half of the loss.
    const double weight = delay == &Delays::queued ? std::min(part, loss / 2) : part;
    if (weight > largest) std::tie(largest, causes.slowed_by) = std::pair{weight, delay};
  }
  const bool leaves_little =
      causes.delayed_ns >= (is_significant(profile, loss - causes.delayed_ns) ? 0.7 : 0.25) * loss;
  if (causes.reason == Reason::more_counted) {
    causes.delayed_ns = std::min(causes.delayed_ns, stretch);
  } else if (causes.reason == Reason::more_cpu_time) {
    causes.delayed_ns = std::clamp(loss - causes.extra_cpu_ns, 0.0, causes.delayed_ns);
  } else if (causes.reason != Reason::shared_core && causes.reason != Reason::slow_host) {
    if (is_stretched) causes.reason = Reason::may_share_a_core;
    if (leaves_little && !is_stretched) causes.reason = Reason::delayed;
  }
}

// A region that is off the CPU while its rank is queued has no cause of its own.
inline void take_delays_from_regions(const Profile& profile, Causes& causes) {
  OffCpu& off = causes.off_cpu;
  if (!causes.delays.queued.matters) return;
  off.all_regions_ns = std::max(off.all_regions_ns - causes.delays.queued.mean(), 0.0);
  if (off.region != no_parent && cause_of_off_cpu(profile, off.use) != OffCpuCause::asleep)
    causes.queued_region = std::exchange(off.region, no_parent);
}

// Returns how much longer the last rank to save had run than the first, if that could pass for an
// imbalance, and otherwise 0. The watchdog's ranks each save at a moment of their own.
inline double stagger_of(const Profile& profile) {
  const auto stagger = static_cast<double>(profile.wall_ns.max - profile.wall_ns.min);
  const bool is_save =
      detail::is_one_of(profile.reason, "checkpoint|stall") || starts_with(profile.reason, "SIG");
  return is_save && is_significant(profile, stagger) ? stagger : 0;
}

// The profile must have its efficiency.
inline double wait_of_busiest_rank(const Profile& profile, const Coupling& job) {
  for (const CoupledPart& part : job.parts) {
    if (part.has(profile.measures.at(detail::time_outside_mpi_metric).value.max_rank))
      return part.wait_ns;
  }
  return 0;
}

// `others` are the other components of the same launch, whose ranks compete for the same cores.
inline Causes find_causes(const Profile& profile, const HostTimes& host_times,
                          const CallTree& samples, const std::vector<const Profile*>& others,
                          std::shared_ptr<const Coupling> of_launch) {
  Causes causes;
  causes.coupling = of_launch ? std::move(of_launch) : coupling_of_components(profile);
  if (causes.coupling) causes.part = part_to_examine(profile, *causes.coupling);
  if (causes.part != nullptr && causes.part->ranks != profile.ranks)
    causes.part_profile = profile_of_part(profile, *causes.part);
  const Profile& compared = causes.compared(profile);
  causes.delays = DelaySearch{profile, formatting_time(samples)}.find();
  causes.efficiency = detail::efficiency_of(profile);
  causes.shared_cores = find_shared_cores(profile, others);
  causes.off_cpu = find_off_cpu(profile);
  if (compared.ranks.size() > 1) causes.imbalance = find_imbalance(compared);
  causes.stagger_ns = stagger_of(profile);
  if (causes.stagger_ns > 0 && causes.imbalance &&
      !is_significant(profile, causes.imbalance->loss() - causes.stagger_ns))
    causes.imbalance.reset();
  causes.evens_out = causes.has_imbalance() && is_made_up_for(compared, causes.imbalance->loss());
  if (causes.has_imbalance()) find_reason(profile, causes);
  if (causes.imbalance && !causes.evens_out) find_hosts(profile, host_times, causes);
  if (causes.has_imbalance()) take_delays_from_imbalance(profile, causes);
  take_delays_from_regions(profile, causes);
  causes.delayed_in_mpi_ns = delays_in_mpi(profile, causes.delays);
  if (std::optional<detail::Efficiency>& run = causes.efficiency) {
    if (causes.coupling) run->coupled_ns = wait_of_busiest_rank(profile, *causes.coupling);
    causes.communication_ns = std::max(run->communication_ns() - causes.delayed_in_mpi_ns, 0.0);
  }
  return causes;
}

}  // namespace ranklap::command
