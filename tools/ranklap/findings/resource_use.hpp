// Reads the counters of profile.cpu, profile.io and profile.memory for the causes of lost time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include <ranklap/base/problems.hpp>
#include <ranklap/output/unassigned_bytes.hpp>
#include <ranklap/profile/efficiency.hpp>
#include <ranklap/profile/profile.hpp>

#include "findings/run_facts.hpp"
#include "input/metrics.hpp"

namespace ranklap::command {

inline constexpr const char* cpu_time_counter = "cpu.time";
inline constexpr const char* preemptions_counter = "cpu.preemptions";
inline constexpr const char* growth_counter = "mem.growth";
inline constexpr const char* read_counter = "io.bytes.read";
inline constexpr const char* written_counter = "io.bytes.written";

inline constexpr double mebibyte = 1024.0 * 1024;

// Returns a region's own amounts over the ranks, which are all zero if it lacks the counter.
inline Spread counter_of(const Region& region, const std::string& name) {
  const Measure* counter = find_measure(region.counters, name);
  return counter == nullptr ? Spread{} : counter->value;
}

// A region's own use of the CPU. Times are sums over the ranks, unless their names say
// otherwise.
struct CpuUse {
  double time_ns = 0;
  double cpu_ns = 0;
  double most_cpu_ns = 0;  // an upper bound for one rank
  double preemptions = 0;

  void add(const Region& region) {
    time_ns += region.self_ns.sum;
    cpu_ns += counter_of(region, cpu_time_counter).sum;
    most_cpu_ns += static_cast<double>(counter_of(region, cpu_time_counter).max);
    preemptions += counter_of(region, preemptions_counter).sum;
  }

  // CPU time adds up over a rank's threads and time does not, so with threads this is too low.
  double off_cpu_ns() const { return std::max(time_ns - cpu_ns, 0.0); }

  // Linux gives a thread that is ready to run its turn within a fraction of a second, even on a
  // crowded core. So few preemptions, or next to no CPU time, mean that it was not ready.
  bool is_asleep() const { return off_cpu_ns() > 250e6 * preemptions || cpu_ns < 0.01 * time_ns; }
  // A turn of another thread lasts some milliseconds.
  bool is_preempted() const { return !is_asleep() && off_cpu_ns() < 30e6 * preemptions; }
};

// The CPU time of a path with short calls stays with its parent: all of it, or up to a tenth. So
// such a path counts as a part of its parent here, unless it lacks far more than that. This returns
// for each region the one that it counts for, which is mostly itself, or else no_parent.
inline std::vector<int> cpu_holders_of(const Profile& profile) {
  constexpr double long_call_ns = 1e6;
  std::vector<int> holders;
  for (const Region& region : profile.regions) {
    const Measure* cpu = find_measure(region.counters, cpu_time_counter);
    const bool is_measured =
        cpu != nullptr && cpu->rank_count == region.rank_count &&
        (region.call_sum_ns >= long_call_ns * static_cast<double>(region.calls.sum) ||
         cpu->value.sum < 0.5 * region.self_ns.sum);
    const int above =
        region.parent == no_parent ? no_parent : holders[static_cast<std::size_t>(region.parent)];
    holders.push_back(is_measured ? static_cast<int>(holders.size()) : above);
  }
  return holders;
}

// The result is parallel to the regions, and is all zeros for those that count for another.
inline std::vector<CpuUse> cpu_use_of(const Profile& profile) {
  const std::vector<int> holders = cpu_holders_of(profile);
  std::vector<CpuUse> use(holders.size());
  for (std::size_t i = 0; i < holders.size(); ++i) {
    if (holders[i] != no_parent) use[static_cast<std::size_t>(holders[i])].add(profile.regions[i]);
  }
  return use;
}

// MPI may give up the CPU while it waits for other ranks, which is counted as waiting. It also
// reads and writes sockets, which is not I/O.
inline bool is_own_code_or_file_call(const Region& region) {
  return region.kind != RegionKind::mpi || is_file_call(region);
}

enum class OffCpuCause { asleep, preempted, unknown };

// Short sleeps between chance preemptions look like the turns of another thread. But the kernel
// knows how long the ranks waited for a core in all, unless some of their threads have ended.
inline OffCpuCause cause_of_off_cpu(const Profile& profile, const CpuUse& use) {
  const Measure* queued = detail::measure_of_all_ranks(profile, detail::queued_time_metric);
  const double most_preempted =
      queued != nullptr && !has_threads(profile) ? queued->value.sum : use.off_cpu_ns();
  if (use.is_asleep() || most_preempted < 0.5 * use.off_cpu_ns()) return OffCpuCause::asleep;
  return use.is_preempted() && most_preempted >= 0.8 * use.off_cpu_ns() ? OffCpuCause::preempted
                                                                        : OffCpuCause::unknown;
}

struct OffCpu {
  double all_regions_ns = 0;  // the mean over the ranks
  int region = no_parent;     // the region with the most, if that is significant
  CpuUse use;
  double slowest_rank_ns = 0;  // a lower bound for the region's slowest rank
};

inline OffCpu find_off_cpu(const Profile& profile) {
  const std::vector<CpuUse> use = cpu_use_of(profile);
  OffCpu found;
  double most = 0;
  for (std::size_t i = 0; i < use.size(); ++i) {
    const Region& region = profile.regions[i];
    if (use[i].time_ns == 0 || !is_own_code_or_file_call(region)) continue;
    found.all_regions_ns += use[i].off_cpu_ns() / static_cast<double>(profile.ranks.size());
    const double of_slowest = static_cast<double>(region.self_ns.max) - use[i].most_cpu_ns;
    const double own = std::max(use[i].off_cpu_ns() / region.rank_count, of_slowest);
    if (own <= most) continue;
    most = own;
    found = {found.all_regions_ns, static_cast<int>(i), use[i], of_slowest};
  }
  // Other processes take a few per cent of any long region, so that alone is no finding.
  const bool stands_out =
      found.region != no_parent && is_significant(profile, most) &&
      most >= 0.25 * static_cast<double>(region_at(profile, found.region).self_ns.max);
  if (!stands_out && !is_significant(profile, found.all_regions_ns / 2)) found.region = no_parent;
  return found;
}

// A region that moves no bytes has no counters, but profile.io also gives each rank a total.
inline bool has_io_counters(const Profile& profile) {
  return profile.measures.count("io.rank.read") != 0 || has_counter(profile, read_counter) ||
         has_counter(profile, written_counter);
}

// Returns the bytes that a region reads and writes itself, on all ranks.
inline double bytes_moved_by(const Region& region) {
  return counter_of(region, read_counter).sum + counter_of(region, written_counter).sum;
}

// Even where a reading is slow, a path whose calls take this long on average is measured.
inline bool has_short_calls(const Region& region) {
  return region.call_sum_ns < 10e6 * static_cast<double>(region.calls.sum);
}

inline bool has_unmeasured_paths(const Profile& profile) {
  return std::any_of(profile.problems.begin(), profile.problems.end(), [](const Problem& problem) {
    return problem.kind == detail::problem::unmeasured_path;
  });
}

// A profile has no CPU times although the option is set if all its calls are short.
inline bool would_profile_cpu_help(const Profile& profile) {
  return !has_counter(profile, cpu_time_counter) &&
         !(has_unmeasured_paths(profile) &&
           std::all_of(profile.regions.begin(), profile.regions.end(), has_short_calls));
}

// Returns the time of those children whose amounts may be in a region's counters, since their own
// calls were too short to measure. It is 0 if that is little beside the region's self time.
inline double unmeasured_time_in(const Profile& profile, int index) {
  if (!has_unmeasured_paths(profile)) return 0;
  const bool has_cpu = has_counter(profile, cpu_time_counter);
  double time = 0;
  for (const Region& child : profile.regions) {
    if (child.parent != index) continue;
    const Measure* cpu = find_measure(child.counters, cpu_time_counter);
    if (has_cpu ? cpu == nullptr || cpu->rank_count < child.rank_count : has_short_calls(child))
      time += static_cast<double>(child.inclusive_ns.max);
  }
  return time > 0.1 * static_cast<double>(region_at(profile, index).self_ns.max) ? time : 0;
}

// Returns the longest time in which a rank can have moved the bytes of a region's counters.
inline double time_of_counters(const Profile& profile, int index) {
  return static_cast<double>(region_at(profile, index).self_ns.max) +
         unmeasured_time_in(profile, index);
}

// A program that does no I/O of its own still reads a little, for example as MPI starts. A region
// also has the bytes of MPI's sockets, unless its calls were measured apart.
inline bool moves_much_data(const Profile& profile, const Region& region) {
  const Spread read = counter_of(region, read_counter);
  const Spread written = counter_of(region, written_counter);
  return is_own_code_or_file_call(region) &&
         static_cast<double>(std::max(read.max, written.max)) >= 4 * mebibyte &&
         std::min({read.sum, written.sum, detail::socket_bytes(profile)}) <
             0.9 * std::max(read.sum, written.sum);
}

inline int find_most_io(const Profile& profile) {
  return highest_region(profile, [&](const Region& region) {
    return moves_much_data(profile, region) ? bytes_moved_by(region) : 0;
  });
}

// Starting MPI alone takes some tens of mebibytes.
inline int find_most_growth(const Profile& profile) {
  return highest_region(profile, [](const Region& region) {
    const auto growth = static_cast<double>(counter_of(region, growth_counter).max);
    return growth >= 64 * mebibyte ? growth : 0;
  });
}

}  // namespace ranklap::command
