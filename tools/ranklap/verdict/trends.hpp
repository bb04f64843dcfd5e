// Works out a job's pace and its ranks' growth in memory, from the histories in their heartbeats.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "verdict/evidence.hpp"

namespace ranklap::command {

struct Pace {
  int rank = 0;
  std::string unit;                       // "iteration", "collective" or "MPI call"
  std::string loop;                       // for iterations
  double now_per_s = 0;                   // the whole run's, if there is no earlier one
  std::optional<double> earlier_per_s{};  // since the first of them was seen
};

// A pace is taken over the last quarter of the run or the last interval, and over a few steps.
inline std::optional<Pace> pace_in(const detail::Heartbeat& beat) {
  using Point = detail::HistoryPoint;
  if (beat.history_size < 2 || beat.iterations + beat.mpi_calls + beat.collectives == 0)
    return std::nullopt;
  const auto count = beat.iterations > 1    ? &Point::iterations
                     : beat.collectives > 1 ? &Point::collectives
                                            : &Point::mpi_calls;
  const auto rate = [&](const Point& from, const Point& to) {
    return double{to.*count - from.*count} / double{to.seconds - from.seconds};
  };
  const Point* first = beat.history.data();
  const Point* const last = first + beat.history_size - 1;
  while (first + 1 < last && first[1].*count == 0) ++first;
  const float span =
      std::min((last->seconds - first->seconds) / 4, static_cast<float>(beat.interval_ns) / 2e9F);
  const Point* from = last - 1;
  while (from > first && (last->seconds - from->seconds < std::max(span, 0.5F) ||
                          (last->*count - from->*count < 4 && from > first + 1)))
    --from;
  Pace pace{beat.rank, count == &Point::collectives ? "collective" : "MPI call", {}};
  if (count == &Point::iterations) pace = {beat.rank, "iteration", std::string{beat.loop.view()}};
  pace.now_per_s = rate(*from, *last);
  if (from->seconds - first->seconds >= 0.5F) pace.earlier_per_s = rate(*first, *from);
  return std::isfinite(pace.now_per_s) && last->*count > first->*count ? std::optional{pace}
                                                                       : std::nullopt;
}

// A save has no history, so it gives only the mean.
inline std::optional<Pace> pace_in(const Profile& save) {
  Pace pace{save.ranks.front(), "collective", {}};
  if (save.mpi) {
    for (const CommunicatorActivity& comm : save.mpi->communicators)
      pace.now_per_s += static_cast<double>(comm.collectives);
  }
  if (!save.loops.empty()) {
    const Loop& loop = save.loops.front();
    pace = {pace.rank, "iteration", loop.name, static_cast<double>(loop.iterations.max)};
  }
  if (pace.now_per_s < 2 || save.wall_ns.max <= 0) return std::nullopt;
  pace.now_per_s /= static_cast<double>(save.wall_ns.max) / 1e9;
  return pace;
}

// Returns the pace of the lowest rank that has one in the best unit. The ranks that still make
// progress come first.
inline std::optional<Pace> pace_of(const LaunchEvidence& launch) {
  std::optional<Pace> best;
  const auto merit = [](const Pace& pace) {
    return std::tuple{pace.now_per_s > 0, pace.unit == "iteration", pace.unit == "collective"};
  };
  for (const RankEvidence& evidence : launch) {
    std::optional<Pace> pace = evidence.beat != nullptr ? pace_in(*evidence.beat) : std::nullopt;
    if (!pace && evidence.last_save != nullptr) pace = pace_in(*evidence.last_save);
    if (pace && (!best || merit(*pace) > merit(*best))) best = pace;
  }
  return best;
}

// Returns the bytes a second by which a rank is growing, or 0. One large allocation, or start-up,
// is no growth: it must show in both halves of some recent span, and lately too.
inline double growth_in(const detail::Heartbeat& beat) {
  using Point = detail::HistoryPoint;
  const Point* const last = beat.history.data() + std::max<std::size_t>(beat.history_size, 1) - 1;
  const auto gain = [&](const Point* from) { return last->resident_bytes - from->resident_bytes; };
  for (const Point* first = beat.history.data() + 1; first + 2 <= last; ++first) {
    const float span = last->seconds - first->seconds;
    const float total = gain(first);
    if (span < 0.25F || total < 8e6F || total < last->resident_bytes / 20) continue;
    const auto before_end = [&](float seconds) {
      const Point* point = last - 1;
      while (point > first + 1 && last->seconds - point->seconds < seconds) --point;
      return point;
    };
    const Point* const middle = before_end(span / 3);
    if (gain(middle) > total / 6 && gain(middle) < total * 5 / 6 &&
        gain(before_end(span / 8)) > total / 32 && last->seconds > middle->seconds)
      return double{gain(middle)} / double{last->seconds - middle->seconds};
  }
  return 0;
}

// An Outlook says when a limit will be reached, and names the rank that grows fastest under it.
struct Outlook {
  const RankEvidence* evidence = nullptr;
  double own_bytes_per_s = 0;
  double all_bytes_per_s = 0;

  double seconds_left() const {
    const detail::MemoryUse& memory = evidence->beat->memory;
    return std::max(0.0, static_cast<double>(memory.limit_bytes - memory.used_bytes)) /
           all_bytes_per_s;
  }
};

// Returns the limit that will be reached first, if any will within a week.
inline std::optional<Outlook> outlook_of(const LaunchEvidence& launch) {
  std::map<std::tuple<std::string_view, std::int64_t, int>, Outlook> by_limit;
  for (const RankEvidence& evidence : launch) {
    const double growth = evidence.beat != nullptr ? growth_in(*evidence.beat) : 0;
    if (growth <= 0 || evidence.beat->memory.limit_bytes <= 0 || evidence.has_told_its_end())
      continue;
    const detail::MemoryUse& memory = evidence.beat->memory;
    // Every program grows fast while it starts.
    if (memory.resident_bytes < std::min<std::int64_t>(128 << 20, memory.limit_bytes / 20))
      continue;
    // A rank that accounts for nearly all use of its cgroup may have that to itself.
    const bool is_alone = memory.used_bytes - memory.resident_bytes < memory.resident_bytes / 2;
    Outlook& outlook =
        by_limit[{evidence.host(), memory.limit_bytes, is_alone ? evidence.rank : -1}];
    outlook.all_bytes_per_s += growth;
    if (growth > outlook.own_bytes_per_s) outlook = {&evidence, growth, outlook.all_bytes_per_s};
  }
  std::optional<Outlook> first;
  for (const auto& [limit, outlook] : by_limit) {
    if (outlook.seconds_left() < (first ? first->seconds_left() : 7 * 86'400.0)) first = outlook;
  }
  return first;
}

}  // namespace ranklap::command
