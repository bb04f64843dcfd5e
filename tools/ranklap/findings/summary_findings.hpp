// Words the findings that only describe a run: where most time goes, and its main loop.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>

#include <ranklap/profile/outside.hpp>

#include "findings/finding_writer.hpp"
#include "input/call_tree.hpp"

namespace ranklap::command {

class SummaryFindings : FindingWriter {
 public:
  using FindingWriter::FindingWriter;

  void add_most_self_time(const CallTree& samples) {
    int most = highest_region(profile_, [](const Region& region) { return region.self_ns.sum; });
    const double outside = detail::outside_sum(profile_);
    if (most != no_parent && outside > at(most).self_ns.sum) most = no_parent;
    const bool is_outside = most == no_parent;
    const double sum = is_outside ? outside : at(most).self_ns.sum;
    const bool has_choice = profile_.regions.size() > (is_outside ? 0 : 1);
    if (sum <= 0 || (!has_choice && profile_.code.cpu_ns == 0)) return;
    const int ranks = is_outside ? static_cast<int>(profile_.ranks.size()) : at(most).rank_count;
    const bool is_large = is_outside || share_of_run(profile_, sum / ranks) >= 0.25;
    found_.push_back({"Most self time",
                      concat({is_outside ? in_quotes(detail::outside_name) : path_of(most), ", ",
                              mean_with_share(profile_, sum, ranks), ".",
                              is_large ? advice_on(most, sum, samples) : ""}),
                      most, true});
  }

  void add_main_loop() {
    const auto loop = std::max_element(
        profile_.loops.begin(), profile_.loops.end(),
        [](const Loop& a, const Loop& b) { return a.time_ns.sum < b.time_ns.sum; });
    if (loop == profile_.loops.end() || loop->iterations.sum == 0) return;
    const double each = loop->time_ns.sum / static_cast<double>(loop->iterations.sum);
    found_.push_back({"Loop", concat({"start-up takes ",
                                      with_share(profile_, loop->before_ns.sum / loop->rank_count),
                                      ", then ", in_quotes(detail::shortened(loop->name, 60)),
                                      " runs ", counted(loop->iterations.max, "iteration"), " of ",
                                      long_duration_text(each), " on average."})});
  }

 private:
  // Names the options that would show what a region's own time goes to.
  std::string advice_on(int region, double time_ns, const CallTree& samples) const {
    if (region != no_parent && at(region).kind == RegionKind::mpi) {
      if (causes_.delays.queued.matters) return " Some of that is waiting for a core.";
      const bool lacks_line = is_communication(at(region)) && !detail::is_call_site(at(region));
      return lacks_line ? " mpi.sites would tell which lines call it." : "";
    }
    std::string text = largest_functions(region, time_ns, samples);
    if (would_profile_cpu_help(profile_) && !causes_.delays.asleep.is_known)
      text += " profile.cpu would tell whether it computes all that time.";
    if (profile_.ranks.size() > 1 && !causes_.efficiency)
      text += " profile.mpi would show any MPI calls in it.";
    return text;
  }

  // `time_ns` is the region's self time on all ranks.
  std::string largest_functions(int region, double time_ns, const CallTree& samples) const {
    if (profile_.code.cpu_ns == 0) return concat({" ", how_to_see_functions()});
    const CallTree tree = std::move(trees_of_regions(samples)[region]);
    const double sampled = static_cast<double>(tree.nodes[0].inclusive_ns) / time_ns;
    std::string text;
    if (sampled < 0.5)
      text =
          concat({" Its samples cover only ", detail::whole_per_cent(sampled), " of that time."});
    const auto functions = functions_of(tree);
    for (std::size_t i = 0; i < std::min<std::size_t>(functions.size(), 3); ++i) {
      append(text, {i > 0          ? ", "
                    : text.empty() ? " Its samples fall most in "
                                   : " They fall most in ",
                    detail::shortened(printable(functions[i].first), 60), " (",
                    detail::whole_per_cent(functions[i].second), ")"});
    }
    return functions.empty() ? text : text + ". `ranklap report --functions` shows the rest.";
  }
};

}  // namespace ranklap::command
