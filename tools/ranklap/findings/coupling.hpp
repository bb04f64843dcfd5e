// Works out which parts of a coupled job wait for which, and what another division would gain.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "findings/coupled_parts.hpp"
#include "findings/division.hpp"
#include "findings/imbalance.hpp"
#include "input/rank_ranges.hpp"

namespace ranklap::command {

struct Coupling {
  std::vector<CoupledPart> parts;  // in the order of their ranks
  RankRanges absent{};             // the ranks of the launch that are in no part
  std::vector<Load> loads{};       // parallel to `parts`
  double run_ns = 0;
  double exchanges_ns = 0;  // the time in calls with other parts that even the busiest has
  double start_up_ns = 0;
  Division best{};
  double gain_ns = 0;  // 0 if it is slight
};

// If even the busiest part waits, parts whose work fits into that time may run in turn with it.
// What they leave of it is no part's work, but the time of the exchanges, and every part has that.
inline void find_waits(Coupling& job) {
  std::multimap<double, std::size_t, std::greater<>> by_work;
  for (const CoupledPart& part : job.parts) {
    by_work.emplace(part.busy_ns * (part.polls ? 0.9 : 1), job.loads.size());
    job.loads.push_back({part.size(), part.work_ns, part.busy_ns - part.work_ns});
  }
  const CoupledPart& busiest = job.parts[by_work.begin()->second];
  double exchanges = busiest.wait_ns;
  by_work.erase(by_work.begin());
  for (const auto& [work, i] : by_work) {
    job.loads[i].is_in_turn = work < 1.15 * exchanges;
    if (job.loads[i].is_in_turn) exchanges = std::max(exchanges - work, 0.0);
  }
  if (exchanges > 0.1 * (busiest.busy_ns + busiest.wait_ns)) {
    if (!job.absent.empty()) return;
    exchanges = busiest.wait_ns;
  }
  job.exchanges_ns = exchanges;
  for (CoupledPart& part : job.parts) {
    const double span = part.busy_ns + part.wait_ns;
    const auto gap = [&](const CoupledPart& other) { return std::fabs(other.busy_ns - span); };
    for (const CoupledPart& other : job.parts) {
      if (&other != &part && (part.awaited == nullptr || gap(other) < gap(*part.awaited)))
        part.awaited = &other;
    }
    part.wait_ns = part.awaited == nullptr ? 0 : std::max(part.wait_ns - exchanges, 0.0);
  }
}

// A part that waits long in one call, as for another's start-up, shows a time that does not scale.
inline void find_division(Coupling& job) {
  for (const CoupledPart& part : job.parts) {
    const double once = part.waits_once ? std::min(part.longest_call_ns, part.wait_ns) : 0;
    job.start_up_ns = std::max({job.start_up_ns, once, part.start_up_ns.value_or(0)});
  }
  Division present;
  for (const CoupledPart& part : job.parts) {
    const double start_up =
        part.start_up_ns.value_or(std::max(job.start_up_ns - part.longest_call_ns, 0.0));
    job.loads[present.size()].work_ns -= std::min(start_up, part.work_ns);
    present.push_back(part.size());
  }
  job.best = best_division(job.loads);
  const double now = time_with(job.loads, present);
  const double gain = now - time_with(job.loads, job.best);
  if (gain >= significant_share / 2 * (now + job.start_up_ns)) job.gain_ns = gain;
}

inline std::shared_ptr<const Coupling> coupling_of(const Profile& profile,
                                                   std::vector<CoupledPart> parts,
                                                   RankRanges absent) {
  if (parts.empty()) return nullptr;
  std::sort(parts.begin(), parts.end(),
            [](const auto& a, const auto& b) { return a.ranks < b.ranks; });
  const auto job = std::make_shared<Coupling>(Coupling{std::move(parts), std::move(absent)});
  find_waits(*job);
  for (CoupledPart& part : job->parts) {
    const Profile& holder = part.holder != nullptr ? *part.holder : profile;
    job->run_ns = std::max(job->run_ns, static_cast<double>(holder.wall_ns.max));
    if (!is_significant(profile, part.early_ns / 2)) part.early_ns = 0;
    // In a trial of a few steps, starting MPI or ESMF may take most of the run.
    if (part.wait_ns < significant_share * (part.busy_ns + part.wait_ns) ||
        !is_significant(profile, 5 * part.wait_ns))
      part.wait_ns = 0;
  }
  find_division(*job);
  return job;
}

// Returns null unless the launch has several programs. `launch` has the launch's other profiles.
inline std::shared_ptr<const Coupling> coupling_of_programs(const Profile& one,
                                                            std::vector<const Profile*> launch) {
  launch.push_back(&one);
  std::vector<CoupledPart> parts;
  std::vector<int> ranks;
  for (const Profile* profile : launch) {
    const std::size_t expected = ranks.size() + profile->ranks.size();
    if (detail::measure_of_all_ranks(*profile, detail::time_in_mpi_metric) == nullptr ||
        detail::measure_of_all_ranks(*profile, detail::time_outside_mpi_metric) == nullptr)
      continue;
    // Ranks with several reports are in no one part.
    detail::merge_ranks(ranks, profile->ranks);
    if (ranks.size() != expected) return nullptr;
    for (CoupledPart& part : programs_in(*profile)) parts.push_back(std::move(part));
  }
  RankRanges absent = RankRanges::below(one.world_size).without(RankRanges::of(ranks));
  if (parts.size() == 1 && (absent.empty() || !parts[0].has_own_communicator)) return nullptr;
  double last_end = 0;
  for (CoupledPart& part : parts) {
    measure_program(part, parts);
    last_end = std::max(last_end, part.busy_ns + part.wait_ns);
  }
  // Times that cover only a piece of the run do not show who ends first.
  const auto is_whole = [](const CoupledPart& part) {
    return part.calls("MPI_Init") && part.calls("MPI_Finalize");
  };
  if (std::all_of(parts.begin(), parts.end(), is_whole)) {
    for (CoupledPart& part : parts) part.early_ns = last_end - part.busy_ns - part.wait_ns;
  }
  return coupling_of(one, std::move(parts), std::move(absent));
}

inline std::shared_ptr<const Coupling> coupling_of_components(const Profile& profile) {
  std::vector<CoupledPart> parts = esmf_components_in(profile);
  if (parts.size() < 2) return nullptr;
  return coupling_of(profile, std::move(parts), RankRanges::of(profile.missing_ranks));
}

// Returns the part of this profile that its other findings are about, or null. That is the one
// with the costliest imbalance, or else the one that waits least.
inline const CoupledPart* part_to_examine(const Profile& profile, const Coupling& job) {
  const CoupledPart* found = nullptr;
  std::pair<bool, double> highest;
  for (const CoupledPart& part : job.parts) {
    if (part.ranks == profile.ranks) return &part;
    if (!detail::has_rank(profile.ranks, part.ranks[0])) continue;
    const auto imbalance =
        part.size() > 1 ? find_imbalance(profile_of_part(profile, part)) : std::nullopt;
    const bool is_uneven = imbalance && !imbalance->is_slight;
    const std::pair score{is_uneven,
                          (is_uneven ? imbalance->loss() : 0) - part.wait_ns - part.early_ns};
    if (found == nullptr || score > highest) std::tie(found, highest) = std::pair{&part, score};
  }
  return found;
}

}  // namespace ranklap::command
