// Chooses what has the most time and fits in memory, and shortens a Profile to that.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/base/problems.hpp>
#include <ranklap/profile/finish.hpp>
#include <ranklap/profile/merge_samples.hpp>
#include <ranklap/profile/report_size.hpp>
#include <ranklap/profile/thin_samples.hpp>

namespace ranklap::detail {

// A TimeHistogram finds the things with the most time that fit a size, without sorting them, which
// would take memory. It groups times into classes, of which there are four to each doubling.
class TimeHistogram {
 public:
  static int class_of(std::int64_t time) {
    if (time < 4) return static_cast<int>(std::max<std::int64_t>(time, 0));
    const int highest_bit = 63 - __builtin_clzll(static_cast<std::uint64_t>(time));
    return 4 * highest_bit + static_cast<int>(time >> (highest_bit - 2) & 3);
  }

  void add(std::int64_t time, std::size_t size) {
    sizes_[static_cast<std::size_t>(class_of(time))] += size;
  }

  // Returns the lowest class of which anything fits, once all higher classes have been taken.
  int lowest_class_within(std::size_t room) const {
    std::size_t lowest = sizes_.size() - 1;
    for (; lowest > 0 && sizes_[lowest] <= room; --lowest) room -= sizes_[lowest];
    return static_cast<int>(lowest);
  }

 private:
  std::array<std::size_t, 256> sizes_{};
};

// Open regions count as the longest, since they say where a thread is.
inline constexpr std::int64_t time_of_open = INT64_MAX;

// Chooses the nodes with the most time that fit the room, each with its ancestors. It serves the
// regions of a profile and the paths of a recording. for_each(visit) calls visit(node, time).
template <class Choice, class ForEach>
void choose_longest(Choice& choice, std::size_t room, const ForEach& for_each) {
  TimeHistogram histogram;
  for_each([&](const auto& node, std::int64_t time) {
    histogram.add(time, choice.size_of(node, time == time_of_open));
  });
  const int lowest = histogram.lowest_class_within(room);
  for (const int least_class : {lowest + 1, lowest}) {
    for_each([&](const auto& node, std::int64_t time) {
      if (TimeHistogram::class_of(time) < least_class) return;
      std::size_t size = 0;
      const auto* known = &node;
      for (; known && size <= room && !choice.has(*known); known = choice.parent_of(*known))
        size += choice.size_of(*known, time == time_of_open);
      if (size > room) return;
      room -= size;
      for (const auto* each = &node; each != known; each = choice.parent_of(*each))
        choice.add(*each);
    });
  }
}

// `count` is the number of regions, loops and metadata values that were left out.
inline void mark_as_shortened(Profile& profile, std::uint64_t count, Shortage cause, int rank) {
  if (count == 0) return;
  const std::string message = concat(
      {cause == Shortage::max_memory ? "the whole report did not fit in max_memory"
       : cause == Shortage::out_of_memory
           ? "the process ran out of memory during the report"
           : "the rank that merges this one's data lacked the memory",
       "; shortened it. Regions that it lacks, on some ranks or all, count as their parents' self "
       "time. Their counters and samples are missing, and so may be loops and metadata. ",
       cause == Shortage::max_memory ? "Raise max_memory" : "Leave the job more memory",
       ", or hide regions with a filter."});
  add_problem(profile.problems, {problem::shortened_report, count, message, rank});
  if (cause != Shortage::out_of_memory) return;
  // After that, the advice of an earlier message to raise max_memory would not help.
  for (Problem& known : profile.problems) {
    if (known.kind == problem::shortened_report) known = {known.kind, known.count, message, rank};
  }
}

using Metadata = std::map<std::string, std::string>;

// Returns whether to keep an entry, and if so takes its size from `room`. The few that ranklap sets
// to identify the run are always kept.
inline bool keeps_metadata(const Metadata::value_type& entry, std::size_t& room) {
  const std::size_t size = size_in_report(entry);
  if (size <= room) {
    room -= size;
    return true;
  }
  return is_one_of(entry.first,
                   "program|job.id|hosts|ranks|threads|compiler|start_time|comm.ranks|mpi.library|"
                   "ranklap.clock|ranklap.version|ranklap.overhead|kokkos.fence");
}

inline Metadata metadata_within(const Metadata& all, std::size_t room) {
  Metadata kept;
  for (const auto& entry : all) {
    if (keeps_metadata(entry, room)) kept.insert(kept.end(), entry);
  }
  return kept;
}

// This and the next two functions that shorten return how many things they have left out.
inline std::size_t shorten_metadata(Profile& profile, std::size_t room) {
  const std::size_t before = profile.metadata.size();
  for (auto entry = profile.metadata.begin(); entry != profile.metadata.end();) {
    const bool keep = keeps_metadata(*entry, room);
    if (!keep) profile.metadata_varies.erase(entry->first);
    entry = keep ? std::next(entry) : profile.metadata.erase(entry);
  }
  return before - profile.metadata.size();
}

inline void remove_series(Loop& loop) {
  loop.blocks = Series{};
  loop.coarser = std::vector<Series>{};
  loop.block_size = 0;
  loop.blocks_by_time = false;
}

// The time series go first, and then the loops with the least time.
inline std::size_t shorten_loops(std::vector<Loop>& loops, std::size_t room) {
  std::size_t size = total_size_in_report(loops);
  std::size_t left_out = 0;
  TimeHistogram histogram;
  for (Loop& loop : loops) {
    if (size > room && !loop.blocks.empty()) {
      size -= varying_size(loop.blocks) + varying_size(loop.coarser);
      remove_series(loop);
      ++left_out;
    }
    histogram.add(loop.time_ns.max, size_in_report(loop));
  }
  if (size <= room) return left_out;
  const int lowest = histogram.lowest_class_within(room);
  const auto end = std::remove_if(loops.begin(), loops.end(), [&](const Loop& loop) {
    return TimeHistogram::class_of(loop.time_ns.max) <= lowest;
  });
  left_out += static_cast<std::size_t>(loops.end() - end);
  loops.erase(end, loops.end());
  loops.shrink_to_fit();
  return left_out;
}

// Puts the samples of the addresses with the least time under one address, so that each region's
// total stays as it was.
inline std::size_t shorten_samples(Profile& profile, std::size_t room) {
  const auto for_each_list = [&](const auto& visit) {
    visit(profile.code.outside_samples);
    for (Region& region : profile.regions) visit(region.samples);
  };
  const auto time_of = [](const AddressSamples& each) {
    return static_cast<std::int64_t>(each.cpu_ns);
  };
  TimeHistogram histogram;
  std::size_t size = 0;
  for_each_list([&](const Samples& samples) {
    size += samples.size() * sample_size;
    for (const AddressSamples& each : samples) histogram.add(time_of(each), sample_size);
  });
  if (size <= room) return 0;
  const int lowest = histogram.lowest_class_within(room);
  std::size_t left_out = 0;
  for_each_list([&](Samples& samples) {
    for (AddressSamples& each : samples) {
      if (TimeHistogram::class_of(time_of(each)) > lowest || each.address.file == 0) continue;
      each.address = address_left_out;
      ++left_out;
    }
    sort_samples(samples);
    samples.shrink_to_fit();
  });
  return left_out;
}

// The result is exact for one rank. For several, the sum is exact, and min and max are bounds.
inline void add_to_self_time(Region& parent, const Region& child) {
  Spread& self = parent.self_ns;
  const Spread& most = parent.inclusive_ns;
  self.sum = std::min(self.sum + child.inclusive_ns.sum, most.sum);
  self.max = std::min(self.max + child.inclusive_ns.max, most.max);
  if (child.rank_count == parent.rank_count)
    self.min = std::min(self.min + child.inclusive_ns.min, most.min);
  auto row = parent.per_rank.begin();
  for (const RankTime& time : child.per_rank) {
    while (row != parent.per_rank.end() && row->rank < time.rank) ++row;
    if (row != parent.per_rank.end() && row->rank == time.rank)
      row->self_ns = std::min(row->self_ns + time.inclusive_ns, row->inclusive_ns);
  }
}

struct RegionChoice {
  const std::vector<Region>& regions;
  std::vector<bool> is_kept = std::vector<bool>(regions.size());

  std::size_t index_of(const Region& region) const {
    return static_cast<std::size_t>(&region - regions.data());
  }
  const Region* parent_of(const Region& region) const {
    return region.parent == no_parent ? nullptr : regions.data() + region.parent;
  }
  static std::size_t size_of(const Region& region, bool /*is_open*/) {
    return size_in_report(region);
  }
  bool has(const Region& region) const { return is_kept[index_of(region)]; }
  void add(const Region& region) { is_kept[index_of(region)] = true; }
};

// Keeps the regions with the most time. If it runs out of memory itself, it has changed nothing.
inline std::size_t shorten_regions(std::vector<Region>& regions, std::size_t room) {
  RegionChoice choice{regions};
  choose_longest(choice, room, [&](const auto& visit) {
    for (const Region& region : regions)
      visit(region, region.open ? time_of_open : region.inclusive_ns.max);
  });
  const std::vector<bool>& is_kept = choice.is_kept;
  std::vector<int> kept;  // the old index of each region that has been moved forward
  kept.reserve(static_cast<std::size_t>(std::count(is_kept.begin(), is_kept.end(), true)));
  for (std::size_t i = 0; i < regions.size(); ++i) {
    Region& region = regions[i];
    if (region.parent != no_parent && choice.has(*choice.parent_of(region))) {
      const auto parent = std::lower_bound(kept.begin(), kept.end(), region.parent) - kept.begin();
      region.parent = static_cast<int>(parent);
      if (!is_kept[i]) add_to_self_time(regions[static_cast<std::size_t>(parent)], region);
    }
    if (!is_kept[i]) continue;
    if (kept.size() != i) regions[kept.size()] = std::move(region);
    kept.push_back(static_cast<int>(i));
  }
  const std::size_t left_out = regions.size() - kept.size();
  regions.resize(kept.size());
  regions.shrink_to_fit();
  return left_out;
}

// Shortens the profile if it is larger than the room, and returns its size. Metadata, loops and
// samples may each keep a quarter of the room. `rank` is the one that does this.
inline std::size_t fit_profile(Profile& profile, const ReportRoom& room, int rank) {
  if (const std::size_t size = size_in_report(profile); size <= room.bytes) return size;
  // Thinning only makes shares less certain, which the report says, so it is no problem.
  thin_samples(profile, room.bytes / 8 / fixed_size<StackSamples>);
  if (const std::size_t size = size_in_report(profile); size <= room.bytes) return size;
  std::size_t left_out = shorten_metadata(profile, room.bytes / 4);
  left_out += shorten_loops(profile.loops, room.bytes / 4);
  left_out += shorten_samples(profile, room.bytes / 4);
  const std::size_t others = total_size_in_report(profile.metadata) +
                             total_size_in_report(profile.loops) + varying_size(profile.code);
  left_out += shorten_regions(profile.regions, room.bytes - std::min(room.bytes, others));
  mark_as_shortened(profile, left_out, room.cause, rank);
  return size_in_report(profile);
}

// Finishes the profile and returns render(profile), of a shorter one if there is no memory for
// that.
template <class Render>
std::string report_text(Profile& profile, int rank, const Render& render) {
  std::string text;
  within_memory({size_in_report(profile)}, [&](const ReportRoom& room) {
    if (room.cause == Shortage::out_of_memory) fit_profile(profile, room, rank);
    finish_merge(profile);
    text = render(profile);
  });
  return text;
}

}  // namespace ranklap::detail
