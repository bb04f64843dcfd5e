// Formats a Profile's loops as the tables of loop-report.
#pragma once

#include <algorithm>
#include <string>

#include <ranklap/output/columns.hpp>
#include <ranklap/output/notes.hpp>
#include <ranklap/profile/filter.hpp>
#include <ranklap/profile/loop_series.hpp>
#include <ranklap/profile/profile.hpp>

namespace ranklap::detail {

struct LoopStyle {
  Patterns loops = {};  // empty for all
  bool summary = true;
  bool series = true;
  std::size_t most_rows = 20;  // 0 for no limit
};

// Returns one number if the ranks agree, and otherwise their range.
inline std::string iterations_text(const Count& count) {
  if (count.min == count.max) return std::to_string(count.max);
  return concat({count.min, "-", count.max});
}

// Formats the iterations per second on the average rank.
inline std::string rate_text(const Count& iterations, const Spread& time) {
  if (time.sum <= 0) return "-";
  const double rate = 1e9 * static_cast<double>(iterations.sum) / time.sum;
  return fixed(rate, rate >= 1000 ? 0 : rate >= 10 ? 1 : rate >= 0.1 ? 3 : 6);
}

inline std::string rank_count_text(int rank_count, std::size_t ranks) {
  if (static_cast<std::size_t>(rank_count) == ranks) return std::to_string(ranks);
  return concat({rank_count, "/", ranks});
}

inline void add_times(Columns& columns, const Spread& time, int rank_count) {
  columns.add(duration_text(static_cast<double>(time.min)));
  columns.add(duration_text(time.sum / std::max(rank_count, 1)));
  columns.add(duration_text(static_cast<double>(time.max))).add(std::to_string(time.max_rank));
}

inline void append_loop_summary(std::string& out, const Loop& loop) {
  Columns columns{"", "Min time/rank", "Avg time/rank", "Max time/rank", "Slowest"};
  add_times(columns.add("Before the first iteration"), loop.before_ns, loop.rank_count);
  columns.end_row();
  add_times(columns.add("In the iterations"), loop.time_ns, loop.rank_count);
  columns.end_row();
  columns.append_to(out);
}

inline void append_loop_series(std::string& out, const Loop& loop, std::size_t ranks,
                               std::size_t most_rows) {
  const Series* shown = &loop.blocks;
  Series joined;
  std::size_t level = 0;
  for (; most_rows > 0 && shown->size() > most_rows && shown->back().number > 0; ++level) {
    if (level < loop.coarser.size()) {
      shown = &loop.coarser[level];
    } else {
      joined = doubled(*shown);
      shown = &joined;
    }
  }
  Columns columns{"Iterations", "Start",    "Count",   "Iter/s", "Min/iter",
                  "Avg/iter",   "Max/iter", "Slowest", "Ranks"};
  for (const LoopBlock& block : *shown) {
    std::string indices = std::to_string(block.first_index);
    if (block.last_index != block.first_index) append(indices, {"..", block.last_index});
    columns.add(indices).add(duration_text(static_cast<double>(block.start_ns)));
    columns.add(iterations_text(block.iterations)).add(rate_text(block.iterations, block.time_ns));
    add_times(columns, block.iteration_ns, block.rank_count);
    columns.add(rank_count_text(block.rank_count, ranks)).end_row();
  }
  columns.append_to(out);
  if (level > 0) {
    append(out, {"Blocks are joined to fit; timeseries.maxrows=0 shows all ", loop.blocks.size(),
                 ".\n"});
  }
}

// Returns each loop's tables after an empty line, or an empty string if there is no loop to show.
inline std::string loop_tables(const Profile& profile, const LoopStyle& style = {}) {
  const std::size_t ranks = profile.ranks.size();
  std::string out;
  for (const Loop& loop : profile.loops) {
    if (!style.loops.empty() && !any_matches(style.loops, loop.name)) continue;
    const double each = loop.time_ns.sum / std::max(static_cast<double>(loop.iterations.sum), 1.0);
    const bool on_all = static_cast<std::size_t>(loop.rank_count) == ranks;
    out += '\n';
    append_wrapped(
        out,
        concat({"Loop ", in_quotes(loop.name), ": ", iterations_text(loop.iterations),
                loop.iterations.max == 1 ? " iteration" : " iterations",
                on_all ? "" : concat({" on ", rank_count_text(loop.rank_count, ranks), " ranks"}),
                ", ", long_duration_text(each), " each, ", rate_text(loop.iterations, loop.time_ns),
                " a second"}));
    if (style.summary) append_loop_summary(out, loop);
    if (style.series && loop.block_size < 0) {
      out += "No series: the ranks differ in iteration_interval or time_interval.\n";
    } else if (style.series && !loop.blocks.empty()) {
      if (style.summary) out += '\n';
      append_loop_series(out, loop, ranks, style.most_rows);
    }
  }
  return out;
}

inline std::string loop_report(const Profile& profile, const LoopStyle& style) {
  std::string out = heading(profile);
  const std::string tables = loop_tables(profile, style);
  out += tables;
  if (profile.loops.empty()) {
    out += "No loops to show. Mark the body of one with RANKLAP_ITERATION(\"name\", index).\n";
  } else if (tables.empty()) {
    std::string names;
    for (std::size_t i = 0; i < std::min<std::size_t>(profile.loops.size(), 16); ++i) {
      append(names, {i == 0 ? "" : ", ", in_quotes(profile.loops[i].name)});
    }
    append_wrapped(out, concat({"target_loops matches none of the loops: ", names}));
  }
  append_overhead(out, profile);
  append_problems(out, profile);
  return out;
}

}  // namespace ranklap::detail
