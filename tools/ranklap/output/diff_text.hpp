// Writes a Diff as tables for a terminal.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ranklap/base/text.hpp>
#include <ranklap/base/units.hpp>
#include <ranklap/base/utf8.hpp>
#include <ranklap/output/columns.hpp>
#include <ranklap/output/notes.hpp>

#include "compare/diff.hpp"
#include "findings/paths.hpp"
#include "output/change_text.hpp"
#include "output/diff_metrics.hpp"
#include "text.hpp"

namespace ranklap::command {

// Sums up the change of the whole run, and then those of start-up and of the longest loop.
inline std::string diff_summary(const Diff& diff) {
  std::string text = concat({"B is ", time_change_text(diff.wall), "."});
  const std::pair<const std::string, LoopChange>* longest = nullptr;
  for (const auto& loop : diff.loops) {
    const Change& inside = loop.second.inside;
    if (inside.is_new() || inside.is_gone()) continue;
    if (longest == nullptr || inside.a.mean > longest->second.inside.a.mean) longest = &loop;
  }
  if (longest == nullptr) return text;
  const LoopChange& loop = longest->second;
  append(text, {" Start-up is ", time_change_text(loop.before), ", and stepping is ",
                time_change_text(loop.inside), "."});
  if (loop.iterations.amount() == 0) return text;
  return concat({text, " But B ran ", fixed(loop.iterations.b.mean, 0), " iterations against ",
                 fixed(loop.iterations.a.mean, 0), ", and each is ",
                 time_change_text(loop.per_iteration), "."});
}

inline std::string noise_text(const Diff& diff) {
  return concat({diff.statistic == Statistic::max ? "Times are those of the slowest rank"
                                                  : "Times are the mean over the ranks",
                 diff.has_spread()
                     ? ", averaged over the runs. Noise is a change within the spread."
                     : ". With one run a side, noise cannot be told from change."});
}

// Lists the whole run, then the start-up and the stepping of each loop.
inline std::vector<std::pair<std::string, Change>> phases_of(const Diff& diff) {
  std::vector<std::pair<std::string, Change>> phases{{"whole run", diff.wall}};
  for (const auto& [name, loop] : diff.loops) {
    const std::string quoted = in_quotes(detail::shortened(name, 24));
    const std::string in_a = fixed(loop.iterations.a.mean, 0);
    const std::string in_b = fixed(loop.iterations.b.mean, 0);
    phases.emplace_back("start-up, before " + quoted, loop.before);
    phases.emplace_back(
        concat({"stepping, ", in_a, in_a == in_b ? "" : " then " + in_b, " x ", quoted}),
        loop.inside);
  }
  return phases;
}

// Lists such as modules and search paths are long and mostly alike, so only the entries that the
// other side lacks are shown.
inline std::string differing_part(const std::set<std::string>& mine,
                                  const std::set<std::string>& theirs) {
  if (mine.empty()) return std::string{not_set};
  std::string whole;
  for (const std::string& value : mine) {
    append(whole, {whole.empty() ? "" : " | ", value.empty() ? "(empty)" : value});
  }
  if (mine.size() != 1 || theirs.size() != 1) return whole;
  const auto entries_of = [](std::string_view list) {
    std::set<std::string_view> entries;
    for (std::size_t end = 0; end != std::string_view::npos; list.remove_prefix(end + 1)) {
      end = list.find(':');
      entries.insert(list.substr(0, end));
    }
    return entries;
  };
  const std::set<std::string_view> others = entries_of(*theirs.begin());
  const std::set<std::string_view> entries = entries_of(*mine.begin());
  std::string own;
  std::size_t shared = 0;
  for (const std::string_view entry : entries) {
    if (others.count(entry) != 0) {
      ++shared;
    } else {
      append(own, {entry, " "});
    }
  }
  const bool only_order_differs = entries == others;
  const bool is_prose = whole.find(": ") != std::string::npos;
  if (shared < 2 || only_order_differs || is_prose) return whole;
  return concat({own, own.empty() ? "(only the " : "(and ", shared, " that both have)"});
}

class DiffTable {
 public:
  explicit DiffTable(const Diff& diff)
      : diff_(diff), decimals_(std::max(diff.wall.a.mean, diff.wall.b.mean) < 1e9 ? 6 : 3) {}

  // Lists the `max_rows` largest changes, and then up to as many regions that are new or gone.
  void append_regions(std::string& out, std::size_t max_rows) const {
    std::vector<std::size_t> rows;
    std::size_t seen = 0;
    for (const std::size_t i : regions_by_change(diff_)) {
      const Change& change = diff_.regions[i].inclusive;
      const bool is_new_or_gone = change.is_new() || change.is_gone();
      if (seen++ < max_rows || (is_new_or_gone && rows.size() / 2 < max_rows)) rows.push_back(i);
    }
    detail::PathTexts paths{diff_.paths};
    const auto table = [&](std::size_t path_cells) {
      detail::Columns columns = with_headings("Path", true);
      for (const std::size_t i : rows) {
        const RegionChange& change = diff_.regions[i];
        add_row(columns, paths.of(i, path_cells), change.inclusive, &change.self);
      }
      return columns;
    };
    const std::size_t numbers = table(0).width_after_first();
    table(std::max<std::size_t>(detail::page_width - std::min(detail::page_width, numbers), 30))
        .append_to(out);
    if (has_estimates_)
      out += "~ estimated from a sample of the calls. Error is the standard error of the change.\n";
    if (rows.size() < diff_.regions.size()) {
      append(out, {"... and ", counted(diff_.regions.size() - rows.size(), "region"),
                   " with less effect; --top 0 shows all.\n"});
    }
  }

  void append_phases(std::string& out) const {
    detail::Columns columns = with_headings("Phase", false);
    for (const auto& [label, change] : phases_of(diff_)) add_row(columns, label, change);
    columns.append_to(out);
  }

 private:
  detail::Columns with_headings(std::string_view first, bool with_self) const {
    detail::Columns columns;
    columns.add(first).add("A (s)").add("B (s)").add("Change (s)").add("Change %");
    if (with_self && has_estimates_) columns.add("Error (s)");
    if (with_self) columns.add("In self (s)");
    if (diff_.has_spread()) columns.add("Spread (s)").add("");
    columns.end_row();
    return columns;
  }

  void add_row(detail::Columns& columns, std::string_view label, const Change& change,
               const Change* self = nullptr) const {
    columns.add(label).add(change.is_new() ? "-" : fixed(change.a.mean / 1e9, decimals_));
    columns.add(change.is_gone() ? "-" : fixed(change.b.mean / 1e9, decimals_));
    columns.add(amount_text(change)).add(per_cent_text(change));
    if (self != nullptr) {
      if (has_estimates_)
        columns.add(change.is_estimated() ? fixed(change.error() / 1e9, decimals_) : "");
      columns.add(amount_text(*self));
    }
    if (diff_.has_spread()) {
      columns.add(fixed(change.spread() / 1e9, decimals_)).add(change.is_noise() ? "noise" : "");
    }
    columns.end_row();
  }

  std::string amount_text(const Change& change) const {
    return concat({change.is_estimated() ? "~" : "", with_sign(change.amount() / 1e9, decimals_)});
  }

  const Diff& diff_;
  unsigned decimals_;
  bool has_estimates_ = diff_.has_estimates();
};

inline void append_metadata_changes(std::string& out, const Diff& diff) {
  out += diff.metadata.empty() ? "The metadata is the same, apart from ids and times.\n"
                               : "Metadata that differs:\n";
  for (const auto& [key, values] : diff.metadata) {
    append(out, {"  ", printable(key), "\n    A: ", printable(differing_part(values.a, values.b)),
                 "\n    B: ", printable(differing_part(values.b, values.a)), "\n"});
  }
  if (!diff.common_mpi_library.empty()) {
    detail::append_wrapped(out,
                           "Both have the same MPI library: " + printable(diff.common_mpi_library));
  }
}

inline std::string diff_table(const Comparison& comparison, std::size_t max_rows) {
  const Diff& diff = comparison.diff;
  std::string out;
  detail::append_wrapped(out, concat({printable(diff.name), ": ", diff_summary(diff)}));
  append_findings(out, comparison.causes);
  const DiffTable table{diff};
  if (!diff.regions.empty()) table.append_regions(out += '\n', max_rows);
  table.append_phases(out += '\n');
  out += noise_text(diff) + '\n';
  if (!diff.metrics.empty()) append_metric_changes(out += '\n', diff, max_rows);
  append_metadata_changes(out += '\n', diff);
  return out;
}

}  // namespace ranklap::command
