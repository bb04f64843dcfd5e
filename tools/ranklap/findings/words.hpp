// The phrases that findings use for a profile's regions, ranks and times.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>

#include <ranklap/output/path_text.hpp>

#include "findings/run_facts.hpp"
#include "text.hpp"

namespace ranklap::command {

inline std::string quoted_path(const std::vector<Region>& regions, int region) {
  return concat({"\"", detail::path_text(regions, static_cast<std::size_t>(region), 70), "\""});
}

inline std::string quoted_count(const std::string& name) {
  return in_quotes(detail::shortened(name, 40));
}

// Returns text such as "3.00 s (25.0% of the run)".
inline std::string with_share(const Profile& profile, double ns) {
  return concat(
      {long_duration_text(ns), " (", fixed(100 * share_of_run(profile, ns), 1), "% of the run)"});
}

// Gives the mean of a time that so many ranks have, with the share that the table has as Time %.
inline std::string mean_with_share(const Profile& profile, double sum_ns, int rank_count) {
  const bool is_on_all = static_cast<std::size_t>(rank_count) == profile.ranks.size();
  return concat(
      {long_duration_text(sum_ns / rank_count),
       is_on_all ? "" : concat({" on ", rank_count, " of ", profile.ranks.size(), " ranks"}), " (",
       fixed(100 * sum_ns / std::max(profile.wall_ns.sum, 1.0), 1), "% of the run)"});
}

// Gives one rank's time in a region. A share would differ from the region's Time %.
inline std::string out_of_run(const Profile& profile, double ns) {
  return concat(
      {long_duration_text(ns), " of the run's ", long_duration_text(profile.wall_ns.max)});
}

inline std::string rank_and_host(const Profile& profile, int rank) {
  const std::string host = printable(host_of(profile, rank));
  return concat({"rank ", rank, host.empty() ? "" : " on ", host});
}

}  // namespace ranklap::command
