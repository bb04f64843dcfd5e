// Words what `ranklap where` says of whole launches, for both its text and its page. Users' text
// has been through printable() in all that these functions return.
#pragma once

#include <algorithm>
#include <cstddef>
#include <list>
#include <map>
#include <string>
#include <vector>

#include <ranklap/base/run_id.hpp>

#include "verdict/stuck_launch.hpp"

namespace ranklap::command {

using Lines = std::vector<std::string>;

// The latest launch comes first.
using Launches = std::list<StuckLaunch>;

inline std::string kind_and_ranks(const Verdict& verdict) {
  return concat(
      {name_of(verdict.kind),
       verdict.ranks.empty() ? "" : concat({" (", detail::ranks_text(verdict.ranks), ")"})});
}

inline std::string verdict_heading(const Verdict& verdict) {
  return "Verdict: " + kind_and_ranks(verdict);
}

inline std::string launch_and_time(const StuckLaunch& launch) {
  return concat({printable(launch.run_id), " (--launch ", detail::launch_tag(launch.run_id),
                 "), as of ", date_text(launch.evidence.unix_ns()),
                 launch.evidence.is_running() ? ", and still running" : ""});
}

inline std::string hosts_text(const std::vector<std::string>& hosts) {
  constexpr std::size_t most = 4;
  if (hosts.size() > most) return counted(hosts.size(), "host");
  return printable(joined(hosts, ", "));
}

struct SharedHosts {
  std::vector<std::string> hosts;  // empty unless several failures have a host in common
  std::size_t failures = 0;        // on each of them
  std::size_t all_failures = 0;
};

inline SharedHosts hosts_shared_by_failures(const Launches& launches) {
  SharedHosts shared;
  std::map<std::string, std::size_t> counts;
  for (const StuckLaunch& launch : launches) {
    if (!launch.suspect_hosts.empty()) ++shared.all_failures;
    for (const std::string& host : launch.suspect_hosts)
      shared.failures = std::max(shared.failures, ++counts[host]);
  }
  for (const auto& [host, count] : counts) {
    if (count > 1 && count == shared.failures) shared.hosts.push_back(host);
  }
  return shared;
}

inline Lines overview_of(const Launches& launches) {
  Lines lines;
  for (const StuckLaunch& launch : launches) {
    lines.push_back(
        concat({date_text(launch.evidence.unix_ns()), "  ", printable(launch.run_id), "  ",
                kind_and_ranks(launch.verdict), launch.suspect_hosts.empty() ? "" : " on ",
                hosts_text(launch.suspect_hosts)}));
  }
  if (const SharedHosts shared = hosts_shared_by_failures(launches); !shared.hosts.empty()) {
    lines.push_back(concat({shared.failures, " of the ", shared.all_failures, " failures share ",
                            hosts_text(shared.hosts), "."}));
  }
  return lines;
}

// Returns a warning for the stacks of ranks that have moved on since they saved, or an empty text.
inline std::string old_saves_text(const StuckLaunch& launch) {
  const std::vector<int> old = launch.with_old_save();
  if (old.empty()) return "";
  return concat({"The stacks of ", detail::ranks_text(old),
                 " are from an earlier moment, and do not say what came after it."});
}

// Accounts for every rank that has no save of the last moment.
inline Lines unsaved_ranks_lines(const StuckLaunch& launch, bool lists_all) {
  if (launch.verdict.kind == VerdictKind::finished) return {};
  Lines lines;
  const auto positions = positions_of(launch.evidence, launch.with_heartbeat_only());
  for (const auto& group : positions) {
    const auto& [ranks, position] = group;
    if (lists_all || lines.size() < 8 || &group == &positions.back()) {
      lines.push_back(concat({"At the last heartbeat, ", detail::ranks_text(ranks),
                              ranks.size() == 1 ? " was " : " were ", printable(position), "."}));
    }
  }
  if (lines.size() < positions.size())
    lines.push_back(concat({"... and ", positions.size() - lines.size(), " more; see --all"}));
  if (const RankRanges absent = launch.without_file.without(launch.outside); !absent.empty()) {
    lines.push_back(
        concat({counted(absent.size(), "rank"), " left no file: ", absent.ranges_text()}));
    lines.push_back(
        concat({"Such a rank ",
                launch.evidence.has_heartbeats() ? "has not yet started, has finished"
                                                 : "is still making progress, has ended or died",
                ", or does not run the watchdog. Hosts that do not share this folder "
                "each keep their own."}));
  }
  if (!launch.outside.empty()) {
    lines.push_back(concat(
        {"Outside the bound communicators, and with no file: ", launch.outside.ranks_text()}));
  }
  return lines;
}

}  // namespace ranklap::command
