// Finds what a reader would look for first in a profile, and says it in plain sentences.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include <ranklap/base/text.hpp>
#include <ranklap/base/units.hpp>
#include <ranklap/base/utf8.hpp>
#include <ranklap/profile/estimates.hpp>
#include <ranklap/profile/merge.hpp>
#include <ranklap/profile/profile.hpp>

#include "analysis/paths.hpp"
#include "text.hpp"

namespace ranklap::command {

struct Finding {
  std::string topic;
  std::string text;
  int region = no_parent;  // the region that the finding is about, if there is one
};

// Returns the rank's host, or "" if it is unknown. In a restarted run, a rank can have several.
inline std::string host_of(const Profile& profile, int rank) {
  std::string names;
  for (const auto& [host, ranks] : profile.hosts) {
    if (detail::has_rank(ranks, rank)) append(names, {names.empty() ? "" : ", ", host});
  }
  return names;
}

// Returns the time that would be saved if the slowest rank took only the mean.
inline double lost_to_imbalance(const Spread& time, int rank_count) {
  return std::max(0.0, static_cast<double>(time.max) - time.sum / rank_count);
}

// Returns (max - mean) / (max - min). It is near 1 where one rank lags and the rest are quick, as
// with uneven work. It is near 0 where most ranks are slow and one is quick, as where they wait for
// it.
inline double skew_of(const Spread& time, int rank_count) {
  return lost_to_imbalance(time, rank_count) /
         std::max(1.0, static_cast<double>(time.max - time.min));
}

class Findings {
 public:
  explicit Findings(const Profile& profile) : profile_(profile), regions_(profile.regions) {}

  std::vector<Finding> list() && {
    if (profile_.ranks.size() > 1) {
      if (!find_imbalance()) find_waiting_without_cause();
      find_work_of_few_ranks();
    }
    find_most_self_time();
    find_main_loop();
    mark_estimates();
    return std::move(found_);
  }

 private:
  static constexpr double negligible_share = 0.01;
  // A skew above this means that few ranks lag. An even split has a skew of 1/2, and one slow rank
  // in three has 2/3.
  static constexpr double lagging_skew = 0.6;
  static constexpr int no_rank = -1;

  // Returns the region with the highest score, or no_parent if none is above zero.
  template <class Score>
  int highest(Score score) const {
    int best = no_parent;
    double best_score = 0;
    for (std::size_t i = 0; i < regions_.size(); ++i) {
      if (const double own = score(regions_[i]); own > best_score) {
        best = static_cast<int>(i);
        best_score = own;
      }
    }
    return best;
  }

  // Returns the rank that is furthest behind, over all the regions in which it is the slowest. With
  // two ranks, or an even slope, work and waiting mirror each other. What tells them apart then is
  // that every rank has some of the work, while the last to arrive hardly waits.
  int find_straggler() const {
    std::map<int, double> behind;
    for (const Region& region : regions_) {
      const Spread& time = region.self_ns;
      if (region.kind == RegionKind::mpi || time.min == time.max) continue;
      const double common = static_cast<double>(time.min) / static_cast<double>(time.max);
      behind[time.max_rank] += lost_to_imbalance(time, region.rank_count) *
                               skew_of(time, region.rank_count) * (1 + common);
    }
    const auto furthest =
        std::max_element(behind.begin(), behind.end(),
                         [](const auto& a, const auto& b) { return a.second < b.second; });
    return furthest == behind.end() ? no_rank : furthest->first;
  }

  // Time spent waiting is uneven too, but it shows the delayed ranks and not the cause.
  bool is_waiting(const Region& region, const Spread& time) const {
    if (region.kind == RegionKind::mpi) return true;
    if (time.max_rank == straggler_) return false;
    const double skew = skew_of(time, region.rank_count);
    const double if_one_rank_lags = 1 - 1.0 / region.rank_count;
    return skew < lagging_skew || (time.min_rank == straggler_ && skew < 0.9 * if_one_rank_lags);
  }

  double loss_in(const Region& region) const {
    const auto loss = [&](const Spread& time) {
      return is_waiting(region, time) ? 0 : lost_to_imbalance(time, region.rank_count);
    };
    return std::max(loss(region.inclusive_ns), loss(region.self_ns));
  }

  // A parent inherits the imbalance of its children, so this names the deepest region that
  // accounts for most of the greatest loss.
  int most_imbalanced() const {
    int worst = highest([&](const Region& region) { return loss_in(region); });
    if (worst == no_parent) return worst;
    const double most_of_it = 0.8 * loss_in(at(worst));
    for (std::size_t i = static_cast<std::size_t>(worst) + 1; i < regions_.size(); ++i) {
      if (regions_[i].parent == worst && loss_in(regions_[i]) >= most_of_it) {
        worst = static_cast<int>(i);
      }
    }
    return worst;
  }

  // Returns whether it found an imbalance that is not negligible.
  bool find_imbalance() {
    straggler_ = find_straggler();
    const int worst = most_imbalanced();
    if (worst == no_parent) return false;
    const Region& region = at(worst);
    const double inclusive_loss = lost_to_imbalance(region.inclusive_ns, region.rank_count);
    const bool in_self =
        is_waiting(region, region.inclusive_ns) || loss_in(region) > 1.25 * inclusive_loss;
    const Spread& time = in_self ? region.self_ns : region.inclusive_ns;
    const double loss = lost_to_imbalance(time, region.rank_count);
    const bool slight = share_of_run(loss) < negligible_share;
    found_.push_back(
        {"Imbalance",
         concat({slight ? "slight. " : "", path_of(worst), " loses ", with_share(loss),
                 in_self ? " in its self time" : "", ". The slowest, ",
                 rank_and_host(time.max_rank), ", takes ",
                 detail::duration_text(static_cast<double>(time.max)), " against a mean of ",
                 detail::duration_text(time.sum / region.rank_count), "."}),
         worst});
    if (!slight) find_waiting_for(time.max_rank, loss);
    return !slight;
  }

  // Returns how long the average rank stays in a region after the quickest has left.
  static double wait_in(const Region& region) {
    return region.self_ns.sum / region.rank_count - static_cast<double>(region.self_ns.min);
  }

  // Times alone cannot prove which of two regions works and which waits; an MPI call settles it.
  void find_waiting_for(int slowest, double loss) {
    const int mirror = highest([&](const Region& region) {
      return region.self_ns.min_rank == slowest ? wait_in(region) : 0;
    });
    if (mirror == no_parent || wait_in(at(mirror)) < loss / 2) return;
    add_waiting(mirror, concat({"rank ", slowest}),
                at(mirror).kind == RegionKind::mpi
                    ? ": the others wait for it there."
                    : ", so one of these two regions probably waits for the other.");
  }

  // In a program with few annotations or none, the MPI calls are all that shows a slow rank.
  void find_waiting_without_cause() {
    const int call = highest([](const Region& region) {
      const bool many_wait = skew_of(region.self_ns, region.rank_count) < lagging_skew;
      return region.kind == RegionKind::mpi && many_wait ? wait_in(region) : 0;
    });
    if (call == no_parent || share_of_run(wait_in(at(call))) < negligible_share) return;
    add_waiting(call, rank_and_host(at(call).self_ns.min_rank),
                ": the others probably wait for it there, and no region shows why it is late.");
  }

  void add_waiting(int region, const std::string& quickest, const char* conclusion) {
    const Spread& time = at(region).self_ns;
    found_.push_back(
        {"Waiting",
         concat({quickest, " is the quickest in ", path_of(region), ", by up to ",
                 detail::duration_text(static_cast<double>(time.max - time.min)), conclusion}),
         region});
  }

  // The mean covers only the ranks that entered a region, so this would not show as imbalance.
  void find_work_of_few_ranks() {
    const std::size_t ranks = profile_.ranks.size();
    const int longest = highest([&](const Region& region) {
      const bool few = 2 * static_cast<std::size_t>(region.rank_count) <= ranks;
      return few && region.kind != RegionKind::mpi ? static_cast<double>(region.inclusive_ns.max)
                                                   : 0;
    });
    if (longest == no_parent) return;
    const Region& region = at(longest);
    const auto time = static_cast<double>(region.inclusive_ns.max);
    if (share_of_run(time) < negligible_share) return;
    found_.push_back({"Few ranks",
                      concat({path_of(longest), " runs on only ", region.rank_count, " of ",
                              counted(ranks, "rank"), ", and takes ", with_share(time), " on ",
                              rank_and_host(region.inclusive_ns.max_rank), "."}),
                      longest});
  }

  void find_most_self_time() {
    const int most = highest([](const Region& region) { return region.self_ns.sum; });
    if (most == no_parent || regions_.size() < 2) return;
    const double mean = at(most).self_ns.sum / at(most).rank_count;
    found_.push_back(
        {"Most self time", concat({path_of(most), ", ", with_share(mean), "."}), most});
  }

  void find_main_loop() {
    const auto loop = std::max_element(
        profile_.loops.begin(), profile_.loops.end(),
        [](const Loop& a, const Loop& b) { return a.time_ns.sum < b.time_ns.sum; });
    if (loop == profile_.loops.end() || loop->iterations.sum == 0) return;
    const double each = loop->time_ns.sum / static_cast<double>(loop->iterations.sum);
    found_.push_back(
        {"Loop", concat({"start-up takes ", with_share(loop->before_ns.sum / loop->rank_count),
                         ", then ", in_quotes(detail::shortened(loop->name, 60)), " runs ",
                         counted(loop->iterations.max, "iteration"), " of ",
                         detail::duration_text(each), " on average."})});
  }

  void mark_estimates() {
    const std::vector<double> errors = detail::self_errors(regions_);
    for (Finding& finding : found_) {
      const double error = finding.region == no_parent
                               ? detail::exact_time
                               : errors[static_cast<std::size_t>(finding.region)];
      if (error >= 0)
        append(finding.text, {" Its self time is an estimate, with a standard error of ",
                              detail::duration_text(error), "."});
    }
  }

  const Region& at(int index) const { return regions_[static_cast<std::size_t>(index)]; }

  std::string path_of(int index) const {
    return concat({"\"", path_text(regions_, static_cast<std::size_t>(index), 70), "\""});
  }

  double share_of_run(double ns) const {
    return ns / std::max(1.0, static_cast<double>(profile_.wall_ns.max));
  }

  std::string with_share(double ns) const {
    return concat(
        {detail::duration_text(ns), " (", fixed(100 * share_of_run(ns), 1), "% of the run)"});
  }

  std::string rank_and_host(int rank) const {
    const std::string host = printable(host_of(profile_, rank));
    return concat({"rank ", rank, host.empty() ? "" : " on ", host});
  }

  const Profile& profile_;
  const std::vector<Region>& regions_;
  int straggler_ = no_rank;
  std::vector<Finding> found_;
};

inline std::vector<Finding> findings_in(const Profile& profile) { return Findings{profile}.list(); }

}  // namespace ranklap::command
