// Checks that a profile speaks only of the ranks that it lists. Whatever shows or adds up profiles
// relies on that.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/profile/merge.hpp>
#include <ranklap/profile/profile.hpp>

#include "input/json_input.hpp"
#include "text.hpp"

namespace ranklap::command {

class RankChecker {
 public:
  explicit RankChecker(Profile& profile) : profile_(profile) {}

  // Throws a BadFile that names the first field that is wrong.
  void check() {
    for (const int rank : profile_.missing_ranks) {
      if (is_listed(rank))
        throw BadFile{
            concat({"is damaged: rank ", rank, R"( is in both "ranks" and "missing_ranks")"})};
    }
    for (const auto& [host, ranks] : profile_.hosts) {
      for (const int rank : ranks) check_rank(rank, "hosts.", host);
    }
    for (const Placement& placement : profile_.placement) {
      for (const int rank : placement.ranks) check_rank(rank, "placement");
    }
    for (const auto& [key, rank] : profile_.metadata_varies)
      check_rank(rank, "metadata_varies.", key);
    check_spread(profile_.wall_ns, "wall_ns");
    check_spread(profile_.overhead_ns, "overhead_ns");
    check_measures(profile_.measures, "measures.");
    check_each(profile_.stacks, "stacks", [this](Stack& stack) { check_rank(stack.rank, "rank"); });
    check_each(profile_.loops, "loops", [this](Loop& loop) { check_loop(loop); });
    check_each(profile_.regions, "regions", [this](Region& region) { check_region(region); });
  }

 private:
  struct Step {
    std::string_view list;
    std::size_t index;
  };

  bool is_listed(int rank) const { return detail::has_rank(profile_.ranks, rank); }

  [[noreturn]] void reject(detail::Pieces cause) const {
    std::string place;
    for (const Step& step : place_)
      append(place, {place.empty() ? "" : ".", step.list, "[", step.index, "]"});
    throw BadFile{concat({"is damaged: ", place.empty() ? "it" : place,
                          R"( has ranks that "ranks" lacks: )", printable(concat(cause))})};
  }

  template <class Item, class Check>
  void check_each(std::vector<Item>& items, std::string_view list, Check check_item) {
    place_.push_back({list, 0});
    for (Item& item : items) {
      check_item(item);
      ++place_.back().index;
    }
    place_.pop_back();
  }

  void check_rank(int rank, std::string_view field, std::string_view part = "") const {
    if (!is_listed(rank)) reject({field, part, " names rank ", rank});
  }

  void check_count(int rank_count, std::string_view field = "") const {
    if (static_cast<std::size_t>(rank_count) <= profile_.ranks.size()) return;
    reject({field, field.empty() ? "" : ".", "rank_count is ", rank_count});
  }

  void check_spread(Spread& spread, std::string_view field) const {
    // A spread that a file leaves out is all zeros, and a merge writes it so.
    if (spread.min == 0 && spread.min_rank == 0) spread.min_rank = profile_.ranks.front();
    if (spread.max == 0 && spread.max_rank == 0) spread.max_rank = profile_.ranks.front();
    check_rank(spread.min_rank, field, ".min_rank");
    check_rank(spread.max_rank, field, ".max_rank");
  }

  void check_measures(std::map<std::string, Measure>& measures, std::string_view prefix) const {
    for (auto& [name, measure] : measures) {
      const std::string field = concat({prefix, name});
      check_count(measure.rank_count, field);
      check_spread(measure.value, field);
      for (const auto& row : measure.per_rank) check_rank(row.first, field, ".per_rank");
    }
  }

  void check_region(Region& region) const {
    check_count(region.rank_count);
    check_spread(region.inclusive_ns, "inclusive_ns");
    check_spread(region.self_ns, "self_ns");
    if (region.outside_mpi_ns) check_spread(*region.outside_mpi_ns, "outside_mpi_ns");
    if (region.first_rank >= 0) check_rank(region.first_rank, "first_rank");
    for (const RankTime& row : region.per_rank) check_rank(row.rank, "per_rank");
    check_measures(region.counters, "counters.");
  }

  void check_loop(Loop& loop) {
    check_count(loop.rank_count);
    check_spread(loop.before_ns, "before_ns");
    check_spread(loop.time_ns, "time_ns");
    const auto check_block = [this](LoopBlock& block) {
      check_count(block.rank_count);
      check_spread(block.time_ns, "time_ns");
      check_spread(block.iteration_ns, "iteration_ns");
    };
    check_each(loop.blocks, "blocks", check_block);
    for (std::size_t i = 0; i < loop.coarser.size(); ++i)
      check_each(loop.coarser[i], concat({"coarser[", i, "]"}), check_block);
  }

  Profile& profile_;
  std::vector<Step> place_;
};

}  // namespace ranklap::command
