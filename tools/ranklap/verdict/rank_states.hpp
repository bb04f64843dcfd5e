// RankStates has the state of every rank of a launch, by its world rank. Only ranks that have a
// file take memory, however large the files say that the job is.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "input/rank_ranges.hpp"
#include "verdict/ranks.hpp"

namespace ranklap::command {

using SteppedRanges = std::vector<SteppedRange>;

class RankStates {
 public:
  explicit RankStates(const std::vector<Profile>& saves) {
    std::int64_t newest = 0;
    std::map<int, const Profile*> latest;
    for (const Profile& save : saves) {
      world_size_ = std::max({world_size_, save.world_size, save.ranks.front() + 1});
      newest = std::max(newest, save.taken_unix_ns);
      const Profile*& kept = latest[save.ranks.front()];
      if (kept == nullptr || kept->taken_unix_ns <= save.taken_unix_ns) kept = &save;
    }
    for (const auto& [rank, save] : latest) {
      with_file_.push_back(rank);
      states_.push_back(state_in(*save, newest));
    }
  }

  const RankState& operator[](int rank) const {
    const std::optional<std::size_t> index = index_of(rank);
    return index ? states_[*index] : without_file_;
  }

  int world_size() const { return world_size_; }
  SteppedRanges world() const { return {{0, world_size_ - 1, 1}}; }

  // This and the other lists of ranks are sorted.
  const std::vector<int>& with_file() const { return with_file_; }

  // Returns the rank's place in with_file().
  std::optional<std::size_t> index_of(int rank) const {
    const auto found = std::lower_bound(with_file_.begin(), with_file_.end(), rank);
    if (found == with_file_.end() || *found != rank) return std::nullopt;
    return found - with_file_.begin();
  }

  std::vector<int> with_file(const SteppedRanges& ranges) const {
    std::vector<int> ranks;
    for (const auto& [first, last, step] : ranges) {
      auto next = std::lower_bound(with_file_.begin(), with_file_.end(), first);
      while (next != with_file_.end() && *next <= last) {
        const int beyond = (*next - first) % step;
        if (beyond == 0) ranks.push_back(*next);
        next = std::lower_bound(next, with_file_.end(), *next - beyond + step);
      }
    }
    std::sort(ranks.begin(), ranks.end());
    return ranks;
  }

  std::vector<int> without_file(const SteppedRanges& ranges,
                                std::size_t most = most_listed_ranks) const {
    std::vector<bool> is_listed;
    std::vector<int> ranks;
    for (const auto& [first, last, step] : ranges) {
      const int end = std::min(last + 1, world_size_);
      for (int rank = first; rank < end && ranks.size() < most; rank += step) {
        if (index_of(rank)) continue;
        const auto place = static_cast<std::size_t>(rank);
        if (place >= is_listed.size()) is_listed.resize(2 * place + 1);
        if (!is_listed[place]) ranks.push_back(rank);
        is_listed[place] = true;
      }
    }
    std::sort(ranks.begin(), ranks.end());
    return ranks;
  }

 private:
  int world_size_ = 0;
  std::vector<int> with_file_;
  std::vector<RankState> states_;  // of those ranks
  RankState without_file_{{RankStatus::no_file}};
};

}  // namespace ranklap::command
