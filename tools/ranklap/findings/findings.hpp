// Finds what a reader would look for first in a profile, and puts it in order.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <ranklap/profile/estimates.hpp>
#include <ranklap/profile/tree.hpp>

#include "findings/coupling_findings.hpp"
#include "findings/nan_finding.hpp"
#include "findings/network_findings.hpp"
#include "findings/rank_findings.hpp"
#include "findings/resource_findings.hpp"
#include "findings/summary_findings.hpp"
#include "input/component.hpp"

namespace ranklap::command {

inline void mark_estimates(const Profile& profile, std::vector<Finding>& found) {
  const std::vector<double> errors = detail::self_errors(profile.regions);
  for (Finding& finding : found) {
    const double error = finding.region == no_parent
                             ? detail::exact_time
                             : errors[static_cast<std::size_t>(finding.region)];
    if (error >= 0)
      append(finding.text, {" Its self time is an estimate, with a standard error of ",
                            long_duration_text(error), "."});
  }
}

// Findings are sorted by the time that they account for. One that shows another's time again, as
// waiting shows an imbalance, is added later and with no more than that one's cost.
inline std::vector<Finding> findings_of(const Profile& profile, const Causes& causes,
                                        const CallTree& samples) {
  std::vector<Finding> found;
  RankFindings ranks{profile, causes, found};
  ResourceFindings resources{profile, causes, found};
  SummaryFindings summary{profile, causes, found};
  ranks.add_stagger();
  ranks.add_shared_cores();
  if (causes.delays.queued.matters)
    found.push_back(DelayFindings{profile, causes}.waiting_for_a_core());
  resources.add_io();
  resources.add_time_off_the_cpu();
  ranks.add_start_of_mpi();
  ranks.add_slow_hosts();
  CouplingFindings{profile, causes, found}.add_coupling();
  ranks.add_imbalance();
  NetworkFindings{profile, causes, found}.add_network();
  ranks.add_communication();
  RankFindings of_part{causes.compared(profile), causes, found};
  of_part.add_waiting();
  of_part.add_work_of_few_ranks();
  resources.add_memory();
  summary.add_most_self_time(samples);
  summary.add_main_loop();
  mark_estimates(profile, found);
  std::stable_sort(found.begin(), found.end(),
                   [](const Finding& a, const Finding& b) { return a.cost_ns > b.cost_ns; });
  return found;
}

// Returns the deepest region of `view` on the path of a region of `whole`, or no_parent.
inline int shown_region(const Profile& whole, int region, detail::PathIndex& view) {
  int shown = no_parent;
  for (const Region* step : path_to(whole.regions, region)) {
    if (const int found = view.find(shown, step->full_name()); found != no_parent) shown = found;
  }
  return shown;
}

// Returns each component's findings. They come from the whole profile, so no view changes them. A
// finding about a region that the view hides points to the nearest one that it shows.
inline std::vector<Explanation> findings_in(const std::vector<Component>& components) {
  std::vector<Explanation> all;
  std::map<std::string, std::shared_ptr<const Coupling>> couplings;  // by launch
  for (const Component& component : components) {
    const Profile& whole = component.whole();
    std::vector<const Profile*> others;
    for (const Component& other : components) {
      if (&other != &component && !whole.run_id.empty() && other.profile.run_id == whole.run_id)
        others.push_back(&other.whole());
    }
    const auto [coupling, is_new] = couplings.try_emplace(whole.run_id);
    if (is_new || others.empty()) coupling->second = coupling_of_programs(whole, others);
    const CallTree& tree = component.samples;
    const Causes causes = find_causes(whole, component.host_times, tree, others, coupling->second);
    all.push_back({findings_of(whole, causes, tree), causes.efficiency});
    add_nan_finding(all.back().findings, whole, others);
    if (!component.unfiltered) continue;
    detail::PathIndex view{component.profile.regions};
    for (Finding& finding : all.back().findings)
      finding.region = shown_region(whole, finding.region, view);
  }
  return all;
}

}  // namespace ranklap::command
