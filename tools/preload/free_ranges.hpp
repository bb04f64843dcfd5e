// NVTX's start/end ranges. They may overlap, and end on another thread than they began on, so they
// fit no thread's call tree. Each name becomes a root of the profile, and its time is that during
// which any range of the name was open.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include <ranklap/channels/process.hpp>

namespace ranklap::detail::nvtx_tool {

class FreeRanges {
 public:
  // Returns the range's id, which is never 0. `limit` bounds the names and the open ranges.
  std::uint64_t start(std::string_view name, std::size_t limit) {
    const std::lock_guard<std::mutex> lock{mutex_};
    auto place = names_.find(name);
    if (open_.size() >= limit || (place == names_.end() && names_.size() >= limit)) {
      ++dropped_;
      return ++last_id_;
    }
    if (place == names_.end()) place = names_.emplace(name, Totals{}).first;
    Totals& totals = place->second;
    const Nanoseconds now = steady_ns();
    ++totals.calls;
    if (totals.open++ == 0) totals.busy_since = now;
    open_.emplace(++last_id_, Open{&totals, now});
    return last_id_;
  }

  void end(std::uint64_t id) {
    const std::lock_guard<std::mutex> lock{mutex_};
    const auto place = open_.find(id);
    if (place == open_.end()) return;
    place->second.totals->close(place->second.since, steady_ns());
    open_.erase(place);
  }

  void add_to(Profile& profile, const Settings& settings) {
    const std::lock_guard<std::mutex> lock{mutex_};
    const Nanoseconds now = steady_ns();
    std::map<const Totals*, Totals> closed_now;
    for (const auto& [id, range] : open_)
      closed_now.emplace(range.totals, *range.totals).first->second.close(range.since, now);

    std::map<std::string, std::size_t> roots;
    for (std::size_t i = 0; i < profile.regions.size(); ++i) {
      if (profile.regions[i].parent == no_parent) roots.emplace(profile.regions[i].name, i);
    }
    const Filter filter = filter_of(settings);
    for (const auto& [raw_name, totals] : names_) {
      const std::string name = valid_utf8(raw_name);
      if (!filter.in_branch(name, false) || !filter.shows(name, RegionKind::nvtx)) continue;
      const auto [root, is_new] = roots.emplace(name, profile.regions.size());
      if (is_new) add_root(profile, name);
      Region& region = profile.regions[root->second];
      region.open = region.open || totals.open > 0;
      add_totals(region, totals.open > 0 ? closed_now[&totals] : totals, settings.per_rank);
    }
    if (dropped_ > 0) {
      add_problem(profile.problems,
                  {problem::nvtx_dropped, dropped_,
                   "there were more names of start/end ranges, or more open at once, than "
                   "max_paths; left the rest out. Raise max_paths to see them.",
                   profile.ranks.front()});
    }
  }

 private:
  struct Totals {
    std::uint64_t calls = 0;
    std::uint64_t open = 0;
    Nanoseconds busy_since = 0;
    Nanoseconds busy = 0;
    Nanoseconds shortest = INT64_MAX;
    Nanoseconds longest = 0;
    double sum = 0;

    void close(Nanoseconds since, Nanoseconds now) {
      shortest = std::min(shortest, now - since);
      longest = std::max(longest, now - since);
      sum += static_cast<double>(now - since);
      if (--open == 0) busy += now - busy_since;
    }
  };

  struct Open {
    Totals* totals;
    Nanoseconds since;
  };

  static void add_root(Profile& profile, const std::string& name) {
    Region& region = profile.regions.emplace_back();
    region.name = name;
    region.kind = RegionKind::nvtx;
    region.rank_count = 1;
    region.first_rank = profile.ranks.front();
    region.first_visit = static_cast<int>(profile.regions.size()) - 1;
    region.call_min_ns = INT64_MAX;
  }

  // A root of that name from a call tree is joined as another thread's would be.
  static void add_totals(Region& region, const Totals& totals, bool per_rank) {
    const int rank = region.first_rank;
    region.calls = count_of(region.calls.sum + totals.calls);
    region.inclusive_ns = spread_of(std::max(region.inclusive_ns.max, totals.busy), rank);
    region.self_ns = spread_of(std::max(region.self_ns.max, totals.busy), rank);
    region.call_min_ns = std::min(region.call_min_ns, totals.shortest);
    region.call_max_ns = std::max(region.call_max_ns, totals.longest);
    region.call_sum_ns += totals.sum;
    if (per_rank)
      region.per_rank = {{rank, region.calls.sum, region.inclusive_ns.max, region.self_ns.max}};
  }

  std::mutex mutex_;
  std::map<std::string, Totals, std::less<>> names_;
  std::unordered_map<std::uint64_t, Open> open_;
  std::uint64_t last_id_ = 0;
  std::uint64_t dropped_ = 0;
};

}  // namespace ranklap::detail::nvtx_tool
