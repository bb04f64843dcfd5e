// Records NVTX's start/end ranges. They may overlap, and may end on another thread, so they fit no
// thread's call tree. Each name becomes a root of the profile, whose time is the time during which
// any range of that name was open.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>

#include <ranklap/record/kind.hpp>
#include <ranklap/runtime/client/table_memory.hpp>
#include <ranklap/system/mutex.hpp>
#include <ranklap/system/time.hpp>

namespace ranklap::detail::nvtx_tool {

class StartEndRanges {
 public:
  // Returns the range's id, which is never 0. `limit` bounds the names and the open ranges.
  std::uint64_t start(std::string_view name, std::size_t limit) {
    const Lock lock{mutex_};
    auto found = names_.find(name);
    const bool is_new = found == names_.end();
    // A name's size includes that of its region in a report.
    const std::size_t size = open_size + (is_new ? 1024 + 4 * name.size() : 0);
    if (open_.size() >= limit || (is_new && names_.size() >= limit) ||
        !memory_.add(size, Dropped::nothing)) {
      ++dropped_;
      return ++last_id_;
    }
    if (is_new) found = names_.emplace(name, Totals{}).first;
    Totals& totals = found->second;
    const Nanoseconds now = steady_ns();
    ++totals.calls;
    if (totals.open++ == 0) totals.busy_since = now;
    open_.emplace(++last_id_, Open{&totals, now});
    return last_id_;
  }

  void end(std::uint64_t id) {
    const Lock lock{mutex_};
    const auto found = open_.find(id);
    if (found == open_.end()) return;
    found->second.totals->close(found->second.since, steady_ns());
    open_.erase(found);
    memory_.remove(open_size);
  }

  void add_to(Report* report) {
    const Lock lock{mutex_};
    const Nanoseconds now = steady_ns();
    std::map<const Totals*, Totals> closed_now;
    for (const auto& [id, range] : open_)
      closed_now.emplace(range.totals, *range.totals).first->second.close(range.since, now);

    for (const auto& [name, so_far] : names_) {
      const Totals& totals = so_far.open > 0 ? closed_now[&so_far] : so_far;
      const RootRegion region{to_text(name),   static_cast<unsigned char>(RegionKind::nvtx),
                              so_far.open > 0, totals.calls,
                              totals.busy,     totals.shortest,
                              totals.longest,  totals.sum};
      client::call(&RuntimeTable::report_region, report, &region);
    }
    if (dropped_ == 0) return;
    client::call(
        &RuntimeTable::report_problem, report, problem::nvtx_dropped, dropped_,
        to_text("there were more names of start/end ranges, or more open at once, than "
                "max_paths or max_memory allows; left the rest out. Raise those to see them."));
  }

 private:
  static constexpr std::size_t open_size = 64;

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

  Mutex mutex_;
  std::map<std::string, Totals, std::less<>> names_;
  std::unordered_map<std::uint64_t, Open> open_;
  std::uint64_t last_id_ = 0;
  std::uint64_t dropped_ = 0;
  TableMemory memory_;
};

}  // namespace ranklap::detail::nvtx_tool
