// Finds the parts of a coupled job, which are the programs of a launch or the ESMF components of a
// program, and how long each works and waits.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <ranklap/config/values.hpp>
#include <ranklap/profile/efficiency.hpp>

#include "findings/delays.hpp"
#include "findings/run_facts.hpp"
#include "input/add.hpp"

namespace ranklap::command {

struct CoupledPart {
  std::string name;
  std::vector<int> ranks;
  double work_ns = 0;   // a rank's mean
  double busy_ns = 0;   // the slowest rank's work, and the part's own communication
  double wait_ns = 0;   // in calls with other parts
  double early_ns = 0;  // how long before the last part it calls MPI_Finalize
  double longest_call_ns = 0;
  bool waits_once = false;  // much of the wait is in that call, and the others are far shorter
  bool polls = false;       // then some of its work may be waiting too
  bool has_own_communicator = false;
  std::optional<double> start_up_ns{};   // the work outside its main loop
  const Profile* holder = nullptr;       // of a program
  const CoupledPart* awaited = nullptr;  // null if it waits for ranks that have no profile

  int size() const { return static_cast<int>(ranks.size()); }
  bool has(std::int64_t rank) const { return std::binary_search(ranks.begin(), ranks.end(), rank); }

  // A merged region names only these three of its ranks.
  int ranks_named_by(const Region& region) const {
    return int{has(region.first_rank)} + int{has(region.self_ns.min_rank)} +
           int{has(region.self_ns.max_rank)};
  }
  bool owns(const Region& region) const {
    return region.rank_count <= size() && ranks_named_by(region) == 3;
  }
  bool calls(std::string_view prefixes) const {
    return std::any_of(holder->regions.begin(), holder->regions.end(), [&](const Region& call) {
      const bool is_on_all = static_cast<std::size_t>(call.rank_count) == holder->ranks.size();
      return detail::starts_with_any(call.name, prefixes) &&
             (is_on_all || ranks_named_by(call) > 0);
    });
  }
};

// A launcher's command may start one program in several pieces, as to bind them differently or to
// give one rank an option. So pieces with one name are programs only if they divide the world
// between them. A communicator for each host does not count as that.
inline std::vector<CoupledPart> programs_in(const Profile& profile) {
  std::vector<CoupledPart> parts;
  const auto add = [&](const std::string& name, const std::vector<int>& ranks) {
    CoupledPart& part = parts.emplace_back(CoupledPart{name, ranks});
    part.holder = &profile;
    part.has_own_communicator =
        profile.rank_usage.count(
            concat({detail::rank_usage::communicator, ranks.front(), "-", ranks.back()})) != 0;
  };
  for (const auto& [key, ranks] : profile.programs) {
    if (!ranks.empty()) add(key.substr(key.find(':') + 1), ranks);
  }
  const auto is_apart = [&](const CoupledPart& part) {
    const auto is_its_host = [&](const auto& host) { return host.second == part.ranks; };
    return part.name != parts[0].name ||
           (profile.metadata_varies.count("cmdline") != 0
                ? part.calls("MPI_Comm_split|MPI_Comm_create")
                : part.has_own_communicator &&
                      std::none_of(profile.hosts.begin(), profile.hosts.end(), is_its_host));
  };
  if (parts.size() > 1 && std::any_of(parts.begin(), parts.end(), is_apart)) return parts;
  parts.clear();
  add(profile.name, profile.ranks);
  return parts;
}

// Returns the time that even the quickest of a program's ranks spends in MPI for its own ends. A
// program that has no communicator of just its ranks may lack the files of some.
inline double own_communication(const CoupledPart& part, const std::vector<CoupledPart>& all) {
  const auto any_other = [&](const auto& test) {
    return std::any_of(all.begin(), all.end(),
                       [&](const CoupledPart& other) { return &other != &part && test(other); });
  };
  double sum = 0;
  for (const auto& [key, time] : part.holder->rank_usage) {
    const std::string_view prefix = detail::rank_usage::communicator;
    if (!starts_with(key, prefix) || !part.has(time.value.max_rank)) continue;
    const auto span = detail::parse_ranges(key.substr(prefix.size()));
    if (!span || span->spans.empty()) continue;
    const auto ends = span->spans.front();
    const auto shares_it = [&](const CoupledPart& other) {
      return other.has(ends.first) || other.has(ends.second);
    };
    if (part.has_own_communicator ? part.has(ends.first) && part.has(ends.second)
                                  : !any_other(shares_it))
      sum += static_cast<double>(time.value.min) * time.rank_count;
  }
  const bool owns_windows = part.calls("MPI_Win_") && !any_other([](const CoupledPart& other) {
                              return other.calls("MPI_Win_");
                            });
  for (const Region& call : part.holder->regions) {
    if ((is_file_call(call) || (owns_windows && starts_with(call.name, "MPI_Win_"))) &&
        part.has(call.self_ns.max_rank))
      sum += static_cast<double>(call.self_ns.min) * std::min(call.rank_count, part.size());
  }
  return sum / part.size();
}

// Returns the profile as if it held only one part's ranks, so that those alone are compared. The
// regions keep their places. One that other ranks entered too has no time.
inline Profile profile_of_part(Profile profile, const CoupledPart& part) {
  const auto keep_own = [&](auto& list, auto rank_of) {
    const auto is_other = [&](const auto& entry) { return !part.has(rank_of(entry)); };
    list.erase(std::remove_if(list.begin(), list.end(), is_other), list.end());
  };
  profile.ranks = part.ranks;
  for (auto& host : profile.hosts) keep_own(host.second, [](int rank) { return rank; });
  for (auto& [name, measure] : profile.measures) {
    keep_own(measure.per_rank, [](const auto& row) { return row.first; });
    if (!measure.per_rank.empty()) add_rank_values(measure, measure.per_rank, {});
  }
  for (Region& region : profile.regions) {
    if (part.owns(region)) continue;
    region.rank_count = part.size();
    region.inclusive_ns = region.self_ns = {};
    region.outside_mpi_ns.reset();
  }
  return profile;
}

inline void look_at_calls(const Profile& profile, CoupledPart& part) {
  double polling = 0;
  for (const Region& call : profile.regions) {
    if (!is_communication(call) || !part.has(call.self_ns.max_rank)) continue;
    const auto calls = static_cast<double>(call.calls.max);
    if (detail::starts_with_any(call.name, "MPI_Test|MPI_Iprobe|MPI_Improbe"))
      polling += static_cast<double>(call.self_ns.max);
    const auto longest = static_cast<double>(call.call_max_ns);
    if (longest <= part.longest_call_ns) continue;
    part.longest_call_ns = longest;
    part.waits_once = longest > 0.35 * part.wait_ns &&
                      longest * calls > 4 * (static_cast<double>(call.self_ns.max) - longest);
  }
  part.polls = polling > 0.1 * (part.busy_ns + part.wait_ns);
}

// Programs often meet through their first ranks alone, while the other ranks wait for those inside
// their own program. So a program waits no longer than its busiest rank is idle.
inline void measure_program(CoupledPart& part, const std::vector<CoupledPart>& all) {
  const Profile& profile = *part.holder;
  double most_work = 0;
  double elapsed = 0;
  for (const int rank : part.ranks) {
    const auto time = [&, place = place_of_rank(profile, rank)](const char* metric) {
      return static_cast<double>(profile.measures.at(metric).per_rank[place].second);
    };
    const double work = time(detail::time_outside_mpi_metric);
    part.work_ns += work / part.size();
    most_work = std::max(most_work, work);
    elapsed = std::max(elapsed, work + time(detail::time_in_mpi_metric));
  }
  part.busy_ns = std::min(most_work + own_communication(part, all), elapsed);
  part.wait_ns = elapsed - part.busy_ns;
  look_at_calls(profile, part);
  const int loop = highest_region(profile, [&](const Region& region) {
    const Spread& time = region.inclusive_ns;
    const bool is_own = region.rank_count == part.size() && part.owns(region);
    const bool is_main = 3 * static_cast<double>(time.max) > part.busy_ns + part.wait_ns;
    return region.kind == RegionKind::iteration && is_own && is_main ? time.sum : 0;
  });
  if (loop == no_parent) return;
  const double in_loop = detail::time_outside_mpi(region_at(profile, loop)).sum / part.size();
  part.start_up_ns = std::max(part.work_ns - in_loop, 0.0);
}

// Returns the component whose run phase this is, or "". ESMF names a phase "[COMPONENT] LABEL".
inline std::string component_that_runs(const Region& region) {
  const std::size_t end = region.name.find("] ");
  if (region.kind != RegionKind::esmf || !starts_with(region.name, "[") || end == std::string::npos)
    return "";
  const std::string_view label = std::string_view{region.name}.substr(end + 2);
  return detail::starts_with_any(label, "Init|IPD|Final") ? "" : region.name.substr(1, end - 1);
}

// Returns the components that run inside `driver`. Those that share ranks run in turn, and make one
// part. Couplers are left out, since the others wait in them. A component's ranks are taken to be
// consecutive; if they are not, it seems to share them.
inline std::vector<CoupledPart> components_in(const Profile& profile, int driver) {
  const std::size_t all = profile.ranks.size();
  std::multimap<std::size_t, const Region*> phases;  // by the place of their first rank
  double elapsed = 0;
  for (const Region& region : profile.regions) {
    if (region.parent != driver) continue;
    const std::string name = component_that_runs(region);
    if (!name.empty() || is_communication(region))
      elapsed += region.inclusive_ns.sum / static_cast<double>(all);
    if (!name.empty() && name.find("-TO-") == std::string::npos &&
        static_cast<std::size_t>(region.rank_count) < all)
      phases.emplace(place_of_rank(profile, region.first_rank), &region);
  }
  std::vector<CoupledPart> parts;
  std::size_t end = 0;
  for (const auto& [first, phase] : phases) {
    if (first >= end) parts.emplace_back();
    CoupledPart& part = parts.back();
    const std::size_t own_end = std::min(first + static_cast<std::size_t>(phase->rank_count), all);
    for (end = std::max(end, first); end < own_end; ++end) part.ranks.push_back(profile.ranks[end]);
    if (!part.has(phase->inclusive_ns.max_rank) || !part.has(phase->inclusive_ns.min_rank))
      return {};
    const std::string name = component_that_runs(*phase);
    if (concat({"/", part.name, "/"}).find(concat({"/", name, "/"})) == std::string::npos)
      append(part.name, {part.name.empty() ? "" : "/", name});
    part.work_ns += detail::time_outside_mpi(*phase).sum;
    part.busy_ns += static_cast<double>(phase->inclusive_ns.max) * phase->rank_count;
  }
  if (driver != no_parent)
    elapsed = static_cast<double>(region_at(profile, driver).inclusive_ns.max);
  for (CoupledPart& part : parts) {
    part.work_ns /= part.size();
    part.busy_ns /= part.size();
    elapsed = std::max(elapsed, part.busy_ns);
  }
  for (CoupledPart& part : parts) part.wait_ns = elapsed - part.busy_ns;
  return parts;
}

// The driver is the caller of the longest phase that runs on only some of the ranks.
inline std::vector<CoupledPart> esmf_components_in(const Profile& profile) {
  const int longest = highest_region(profile, [&](const Region& region) {
    const bool is_part = static_cast<std::size_t>(region.rank_count) < profile.ranks.size() &&
                         !component_that_runs(region).empty();
    return is_part ? static_cast<double>(region.inclusive_ns.max) : 0;
  });
  if (longest == no_parent) return {};
  return components_in(profile, region_at(profile, longest).parent);
}

}  // namespace ranklap::command
