// A Profile as CSV (RFC 4180), one row a path, for spreadsheets and data frames.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <ranklap/base/text.hpp>
#include <ranklap/base/utf8.hpp>
#include <ranklap/profile/estimates.hpp>
#include <ranklap/profile/profile.hpp>
#include <ranklap/profile/tree.hpp>

#include "analysis/findings.hpp"
#include "analysis/paths.hpp"
#include "text.hpp"

namespace ranklap::command {

// Users' text as one cell. A spreadsheet would run a cell that starts like a formula, and takes
// one that starts with an apostrophe as text.
inline std::string csv_text(std::string_view text) {
  const std::string shown = printable(text);
  const std::size_t first = shown.find_first_not_of(' ');
  const bool like_formula = first != std::string::npos &&
                            std::string_view{"=+-@"}.find(shown[first]) != std::string_view::npos;
  std::string cell = like_formula ? "\"'" : "\"";
  for (const char c : shown) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

inline std::string csv_seconds(double ns) { return fixed(ns / 1e9, 9); }

// Empty for an exact time.
inline std::string csv_error(double ns) { return ns < 0 ? "" : csv_seconds(ns); }

inline constexpr std::string_view profile_csv_heading =
    "component,path,name,depth,kind,ranks,calls,min_s,avg_s,max_s,slowest_rank,slowest_host,"
    "self_min_s,self_avg_s,self_max_s,self_slowest_rank,open,estimated,error_s,self_error_s,"
    "overhead_s\r\n";

inline void append_profile_csv(std::string& out, const Profile& profile,
                               detail::SiblingOrder order) {
  const auto times = [](const Spread& time, int ranks) {
    return concat({csv_seconds(static_cast<double>(time.min)), ",", csv_seconds(time.sum / ranks),
                   ",", csv_seconds(static_cast<double>(time.max)), ",", time.max_rank});
  };

  const std::string overhead =
      profile.region_cost_ns == 0 ? "" : csv_seconds(static_cast<double>(profile.overhead_ns.max));
  const std::vector<double> of_self = detail::self_errors(profile.regions);
  for (const detail::TreeRow row : detail::depth_first(profile.regions, order)) {
    const Region& region = profile.regions[row.region];
    append(out, {csv_text(profile.name), ",", csv_text(full_path(profile.regions, row.region)), ",",
                 csv_text(region.name), ",", row.depth, ",", detail::name_of(region.kind), ",",
                 region.rank_count, ",", region.calls.sum, ","});
    append(out,
           {times(region.inclusive_ns, region.rank_count), ",",
            csv_text(host_of(profile, region.inclusive_ns.max_rank)), ",",
            times(region.self_ns, region.rank_count), region.open ? ",true" : ",false",
            region.estimated ? ",true," : ",false,", csv_error(detail::inclusive_error(region)),
            ",", csv_error(of_self[row.region]), ",", overhead, "\r\n"});
  }
}

}  // namespace ranklap::command
