// The phrases that findings use for a profile's regions, ranks and times.
#pragma once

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

inline std::string rank_and_host(const Profile& profile, int rank) {
  const std::string host = printable(host_of(profile, rank));
  return concat({"rank ", rank, host.empty() ? "" : " on ", host});
}

}  // namespace ranklap::command
