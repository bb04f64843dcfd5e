// Writes groups of ranks and their open regions, as `ranklap where` prints them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/base/text.hpp>
#include <ranklap/base/units.hpp>
#include <ranklap/base/utf8.hpp>
#include <ranklap/output/columns.hpp>
#include <ranklap/output/notes.hpp>

#include "analysis/paths.hpp"
#include "analysis/stack_groups.hpp"
#include "text.hpp"

namespace ranklap::command {

inline std::string span_text(Nanoseconds least, Nanoseconds max_entries) {
  const std::string from = long_duration_text(least);
  const std::string to = long_duration_text(max_entries);
  return from == to ? to : concat({from, " to ", to});
}

// Returns "n07, n12", or "16 hosts (n01, n02, ...)" if there are more than `max_entries`. The hosts
// are in the order of their lowest ranks.
inline std::string hosts_text(const std::map<std::string, std::vector<int>>& hosts,
                              std::size_t max_entries) {
  std::map<int, std::string> by_rank;
  for (const auto& [host, ranks] : hosts) by_rank[ranks.front()] = printable(host);
  std::string text;
  for (const auto& entry : by_rank) {
    if (max_entries-- == 0) return concat({counted(hosts.size(), "host"), " (", text, ", ...)"});
    append(text, {text.empty() ? "" : ", ", entry.second});
  }
  return text;
}

inline std::string reason_text(const std::string& reason) {
  if (reason == "stall") return "at a stall";
  if (reason == "checkpoint") return "at a checkpoint";
  return reason.empty() ? "at a flush or at exit" : "on " + printable(reason);
}

inline std::string when_saved_text(const StackGroup& group, std::int64_t now_unix_ns) {
  std::string text = "Saved";
  const char* separator = " ";
  for (const auto& [reason, ranks] : group.reasons) {
    append(text, {std::exchange(separator, ", "), reason_text(reason)});
    if (group.reasons.size() > 1) append(text, {" (", detail::ranks_text(ranks), ")"});
  }
  if (const Spread& taken = group.taken_unix_ns.value; group.taken_unix_ns.rank_count > 0) {
    const auto age = [&](std::int64_t then) {
      return std::max<Nanoseconds>(0, now_unix_ns - then);
    };
    append(text, {", ", span_text(age(taken.max), age(taken.min)), " ago"});
  }
  if (const Spread& idle = group.idle_ns.value; idle.max > 0) {
    append(text, {", after ", span_text(idle.min, idle.max), " without progress"});
  }
  return text + '.';
}

// The rarest details come first, since they are the likeliest cause.
inline void append_details(std::string& out, const GroupFrame& frame, std::size_t max_entries) {
  std::map<std::pair<std::size_t, int>, std::string> lines;
  for (const auto& [detail, ranks] : frame.details) {
    lines[{ranks.size(), ranks.front()}] +=
        concat({"    ", printable(frame.name), " on ", detail::ranks_text(ranks), ": ",
                printable(detail), "\n"});
  }
  std::size_t shown = 0;
  for (const auto& line : lines) {
    if (shown++ < max_entries) out += line.second;
  }
  if (shown > max_entries) append(out, {"    ... and ", shown - max_entries, " more; see --all\n"});
}

inline void append_stack(std::string& out, const GroupStack& stack, std::size_t max_entries) {
  constexpr std::size_t deepest_indent = 20;
  std::vector<std::string> times;
  std::size_t widest = 0;
  for (const GroupFrame& frame : stack.frames) {
    times.push_back("open for " + span_text(frame.open_ns.value.min, frame.open_ns.value.max));
    widest = std::max(widest, times.back().size());
  }
  detail::Columns columns;
  for (std::size_t depth = 0; depth < stack.frames.size(); ++depth) {
    const std::string indent(4 + 2 * std::min(depth, deepest_indent), ' ');
    times[depth].resize(widest, ' ');
    columns.add(indent + detail::shown_name(stack.frames[depth].name)).add(times[depth]).end_row();
  }
  columns.append_to(out, max_entries == SIZE_MAX ? SIZE_MAX : 60);
  for (const GroupFrame& frame : stack.frames) append_details(out, frame, max_entries);
}

// Lists of hosts and of details stop at `max_entries` entries. Lists of ranks are always whole.
inline void append_stack_group(std::string& out, const StackGroup& group, std::int64_t now_unix_ns,
                               std::size_t max_entries) {
  detail::append_wrapped(
      out, concat({counted(group.ranks.size(), "rank"), ": ", detail::ranges_text(group.ranks),
                   group.hosts.empty() ? "" : " on ", hosts_text(group.hosts, max_entries)}));
  detail::append_wrapped(out += "  ", when_saved_text(group, now_unix_ns));
  if (group.stacks.empty()) out += "    (no region is open)\n";
  for (const GroupStack& stack : group.stacks) {
    if (!stack.is_main_thread) {
      append(out, {"  On ", counted(stack.threads, "other thread"), ":\n"});
    }
    append_stack(out, stack, max_entries);
  }
}

}  // namespace ranklap::command
