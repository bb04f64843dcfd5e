// Merges one component's profiles one at a time, and notes where the result is only a bound.
#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/profile/merge.hpp>

#include "failure.hpp"
#include "input/add.hpp"
#include "input/callers.hpp"
#include "input/core_lists.hpp"
#include "input/functions.hpp"
#include "input/inputs.hpp"
#include "input/restart_segments.hpp"
#include "text.hpp"

namespace ranklap::command {

inline constexpr std::size_t max_rank_rows = 20'000'000;

// A Merger merges profiles as they are read, and applies the read options to each.
class Merger {
 public:
  Merger(const ReadOptions& options, std::size_t ranks)
      : options_(options), rows_(options.rows), ranks_(ranks) {}

  void prepare(Profile& profile) {
    if (rows_ == RankRows::if_possible || rows_ == RankRows::required) fill_rank_rows(profile);
    prepare_nan_record(profile, *options_.binaries, result_.notes);
    if (!name_call_sites(profile, *options_.binaries, result_.notes)) view_is_exact_ = false;
  }

  // Takes a profile as it is before apply_view().
  void add_whole(const Profile& profile) {
    if (options_.for_findings) result_.host_times.add(profile);
    if (!options_.keeps_whole()) return;
    if (!result_.unfiltered) result_.unfiltered.emplace();
    detail::merge_into(*result_.unfiltered, profile);
    drop_rows(*result_.unfiltered);
  }

  void apply_view(Profile& profile) {
    if (options_.view && !options_.view(profile)) view_is_exact_ = false;
  }

  void add(Profile& profile) {
    if (rows_ != RankRows::none) check_rows(profile);
    if (rows_ == RankRows::none) drop_rows(profile);
    if (++files_ == 1) communicator_ = communicator_ranks(profile);
    detail::merge_into(result_.profile, profile);
  }

  void note_bounded_sum() { sum_is_exact_ = false; }

  Component finish(bool expect_whole_communicator) && {
    Profile& profile = result_.profile;
    if (profile.ranks.empty()) return {};
    if (expect_whole_communicator) {
      const auto is_present = [&](int rank) { return detail::has_rank(profile.ranks, rank); };
      communicator_.erase(std::remove_if(communicator_.begin(), communicator_.end(), is_present),
                          communicator_.end());
      detail::merge_ranks(profile.missing_ranks, communicator_);
    }
    detail::finish_merge(profile);
    if (result_.unfiltered) detail::finish_merge(*result_.unfiltered);
    if (options_.for_findings) {
      FunctionFinder finder{*options_.binaries, result_.whole().code};
      result_.samples = call_tree_of(result_.whole(), finder);
      finder.add_notes_to(result_.sample_notes);
    }
    if (!view_is_exact_ || !sum_is_exact_) {
      const std::string_view where =
          sum_is_exact_ ? "this view adds up regions" : "restart segments are added up";
      result_.notes.push_back(
          {"bounded", 1,
           concat({"Where ", where,
                   ", min and max are only bounds, since a merged profile lacks each rank's own "
                   "values. So are the rank count and the mean of a region that only some ranks "
                   "entered, and the mean of a metric with the rule max. The slowest rank is the "
                   "likeliest one. For exact numbers, give the ranks' own files or record with "
                   "per_rank."})});
    }
    return std::move(result_);
  }

 private:
  static void drop_rows(Profile& profile) {
    for (Region& region : profile.regions) {
      region.per_rank = std::vector<RankTime>{};
      for (auto& [name, counter] : region.counters) counter.per_rank = RankValues{};
    }
  }

  // Per-rank rows are useful only if every rank has them, so one file without them drops them all.
  void check_rows(const Profile& profile) {
    const bool too_many = rows_ != RankRows::as_saved && profile.ranks.size() == 1 &&
                          ranks_ * profile.regions.size() > max_rank_rows;
    if (!too_many && has_rank_rows(profile)) return;
    const std::string limit =
        concat({"Each rank's times are kept up to ", max_rank_rows,
                " ranks times paths, and there are more; use --depth or a filter."});
    if (rows_ == RankRows::required) {
      throw Failure{too_many
                        ? limit
                        : concat({"this needs each rank's own times, which the merged profile of ",
                                  in_quotes(profile.name),
                                  " lacks. Record with runtime-profile(per_rank), or give the "
                                  "ranks' own files."})};
    }
    if (too_many) result_.notes.push_back({"no-rank-times", 1, limit});
    rows_ = RankRows::none;
    drop_rows(result_.profile);
  }

  const ReadOptions& options_;
  RankRows rows_;
  std::size_t ranks_;
  std::size_t files_ = 0;
  bool view_is_exact_ = true;
  bool sum_is_exact_ = true;
  std::vector<int> communicator_;
  Component result_;
};

}  // namespace ranklap::command
