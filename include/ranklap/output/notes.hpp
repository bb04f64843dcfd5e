// Writes the lines around a table, which say what it covers and what is missing, estimated or
// wrong.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include <ranklap/base/text.hpp>
#include <ranklap/base/units.hpp>
#include <ranklap/base/utf8.hpp>
#include <ranklap/output/columns.hpp>
#include <ranklap/profile/efficiency.hpp>
#include <ranklap/profile/profile.hpp>

namespace ranklap::detail {

inline constexpr std::size_t page_width = 100;

inline std::size_t room_after(std::string_view indent) {
  return page_width - std::min(indent.size(), page_width / 2);
}

// Breaks `text` at spaces so that it fits the page. The first line has `room` cells and continues
// what is in `out`. The others begin with `indent`.
inline void append_wrapped(std::string& out, std::string_view text, std::string_view indent = "  ",
                           std::size_t room = page_width) {
  for (;; room = room_after(indent)) {
    const std::size_t fits = fit_in(text, room).bytes;
    std::size_t cut = fits == text.size() ? std::string_view::npos : text.rfind(' ', fits);
    if (fits < text.size() && (cut == std::string_view::npos || cut == 0))
      cut = text.find(' ', fits);
    append(out, {text.substr(0, cut), "\n"});
    if (cut == std::string_view::npos) return;
    text.remove_prefix(cut + 1);
    out += indent;
  }
}

// Returns text such as "4 ranks on 2 hosts, 12.41 s".
inline std::string run_summary(const Profile& profile) {
  std::string who = counted(profile.ranks.size(), "rank");
  if (!profile.hosts.empty()) append(who, {" on ", counted(profile.hosts.size(), "host")});
  if (profile.ranks.size() == 1 && profile.world_size > 1 && !profile.hosts.empty()) {
    who = concat({ranks_text(profile.ranks), " of ", profile.world_size, " on ",
                  printable(profile.hosts.begin()->first)});
  }
  return concat({who, ", ", long_duration_text(profile.wall_ns.max)});
}

inline std::string heading(const Profile& profile) {
  std::string out = concat({printable(profile.name), ": ", run_summary(profile), "\n"});
  if (!profile.missing_ranks.empty())
    append_wrapped(out, concat({"Missing from this report: ", ranks_text(profile.missing_ranks)}));
  return out;
}

inline std::string measure_text(double value, std::string_view unit) {
  if (unit == "bytes") return bytes_text(value);
  if (unit == "ns") return duration_text(value);
  if (unit == "ppm") return concat({fixed(value / 1e4, 1), "%"});
  return fixed(value, 0);
}

inline void append_measures(std::string& out, const Profile& profile) {
  for (const auto& entry : profile.measures) {
    const Measure& measure = entry.second;
    const auto text = [&](auto value) {
      return measure_text(static_cast<double>(value), measure.unit);
    };
    const Spread& value = measure.value;
    std::string line = concat({printable(entry.first), ": "});
    if (value.min == value.max) {
      line += text(value.max);
    } else {
      append(line, {"min ", text(value.min), " (rank ", value.min_rank, "), mean ",
                    text(value.sum / measure.rank_count), ", max ", text(value.max), " (rank ",
                    value.max_rank, ")"});
    }
    // A list longer than a screen says less than the extremes do. The JSON has all of it.
    // The times that mpi.share is made of would only repeat its list.
    if (measure.per_rank.size() > 1 && measure.per_rank.size() <= 64 &&
        entry.first != time_in_mpi_metric && entry.first != time_outside_mpi_metric) {
      line += "; by rank:";
      for (const auto& [rank, own] : measure.per_rank) append(line, {" ", rank, "=", text(own)});
    }
    append_wrapped(out, line);
  }
}

inline void append_sample_count(std::string& out, const Profile& profile) {
  const std::uint64_t count = profile.code.cpu_ns > 0 ? total_samples(profile).count : 0;
  if (count == 0) return;
  append_wrapped(
      out, concat({counted(count, "sample"),
                   ": `ranklap report --functions` and `--call-tree` show them, from the file "
                   "of runtime-profile."}));
}

// Returns the most called region whose calls take under ten times the cost of timing them, or null.
// An MPI call is no annotation that the user could move.
inline const Region* too_short_to_time(const Profile& profile) {
  const Region* worst = nullptr;
  for (const Region& region : profile.regions) {
    const auto calls = static_cast<double>(region.calls.sum);
    if (region.estimated || region.kind == RegionKind::mpi || region.calls.max < 1000 ||
        region.call_sum_ns >= 10 * calls * static_cast<double>(profile.region_cost_ns)) {
      continue;
    }
    if (worst == nullptr || region.calls.sum > worst->calls.sum) worst = &region;
  }
  return worst;
}

// Returns text such as "about 2.1 ms a rank (0.02%).", and names a region that is too short to
// time.
inline std::string overhead_text(const Profile& profile) {
  const auto overhead = static_cast<double>(profile.overhead_ns.max);
  const double share = overhead / std::max(1.0, static_cast<double>(profile.wall_ns.max));
  std::string text =
      concat({"about ", long_duration_text(overhead), " a rank (", fixed(100 * share, 2), "%)."});
  if (const Region* region = too_short_to_time(profile)) {
    const bool is_sampling = profile.metadata.count("ranklap.overhead") != 0;
    append(text, {" ", in_quotes(shortened(region->name, 60)), " is too short to time well: ",
                  duration_text(region->call_sum_ns / static_cast<double>(region->calls.sum)),
                  " a call, and timing it costs ",
                  duration_text(static_cast<double>(profile.region_cost_ns)),
                  ". Annotate its caller instead", is_sampling ? "." : ", or set overhead=1%."});
  }
  return text;
}

inline void append_overhead(std::string& out, const Profile& profile) {
  if (profile.region_cost_ns != 0)
    append_wrapped(out, concat({"ranklap's own overhead: ", overhead_text(profile)}));
}

inline void append_problems(std::string& out, const Profile& profile) {
  for (const Problem& problem : profile.problems) {
    const std::string times =
        problem.count > 1 ? concat({", ", counted(problem.count, "time")}) : "";
    append_wrapped(out, concat({"Problem (", printable(problem.kind), times, "), rank ",
                                problem.rank, ": ", printable(problem.message)}));
  }
}

inline std::string shown_metadata(const Profile& profile, const std::string& key) {
  std::string value = printable(profile.metadata.at(key));
  const auto varies = profile.metadata_varies.find(key);
  if (varies == profile.metadata_varies.end()) return value;
  return concat({value, " (on rank ", varies->second, "; others differ)"});
}

inline std::string whole_per_cent(double fraction) { return fixed(100 * fraction, 0) + "%"; }

// Returns text such as "62%: load balance 65%, communication 95%".
inline std::string efficiency_text(const Efficiency& efficiency) {
  return concat(
      {whole_per_cent(efficiency.parallel()), ": load balance ",
       whole_per_cent(efficiency.load_balance()), ", communication ",
       whole_per_cent(efficiency.communication()),
       efficiency.coupled_ns > 0 ? ", coupling " + whole_per_cent(efficiency.coupling()) : ""});
}

inline void append_efficiency(std::string& out, const std::optional<Efficiency>& efficiency) {
  if (efficiency) append(out, {"Parallel efficiency ", efficiency_text(*efficiency), ".\n"});
}

}  // namespace ranklap::detail
