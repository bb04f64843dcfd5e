#include "output/diff_text.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include <ranklap/output/columns.hpp>
#include <ranklap/output/notes.hpp>
#include <ranklap/output/path_text.hpp>

#include "findings/words.hpp"
#include "text.hpp"

namespace ranklap::command {
namespace {

std::string per_cent_text(const Change& change) {
  if (change.is_new() || change.is_gone()) return change.is_new() ? "new" : "gone";
  return change.a.mean > 0 ? with_sign(100 * change.amount() / change.a.mean, 1) + "%" : "";
}

// Lists the regions in which the metric changed, largest change first.
std::vector<std::size_t> changed_regions(const MetricChange& metric) {
  std::vector<std::size_t> regions;
  for (const auto& [region, change] : metric.regions) {
    if (change.amount() != 0) regions.push_back(region);
  }
  const auto size = [&](std::size_t i) { return std::fabs(metric.regions.at(i).amount()); };
  std::stable_sort(regions.begin(), regions.end(),
                   [&](std::size_t a, std::size_t b) { return size(a) > size(b); });
  return regions;
}

// Each metric has a row for the whole run, and below it up to `max_rows` regions.
void append_metric_changes(std::string& out, const Diff& diff, std::size_t max_rows) {
  constexpr std::size_t label_width = 40;
  detail::Columns columns;
  columns.add("Metric").add("A").add("B").add("Change").add("Change %");
  if (diff.has_spread()) columns.add("");
  columns.end_row();
  const auto add_row = [&](const std::string& label, const Change& change,
                           const MetricChange& metric) {
    std::vector<std::string> cells = metric_cells(change, metric);
    if (diff.has_spread()) cells.emplace_back(change.is_noise() ? "noise" : "");
    columns.add(label).end_row(cells);
  };
  detail::PathTexts paths{diff.paths};
  std::size_t omitted = 0;
  for (const auto& [key, metric] : diff.metrics) {
    add_row(detail::shortened(printable(key.name), label_width), metric.whole_run, metric);
    if (!metric.is_on_both_sides()) continue;
    const std::vector<std::size_t> regions = changed_regions(metric);
    const std::size_t shown = std::min(regions.size(), max_rows);
    for (std::size_t i = 0; i < shown; ++i) {
      add_row("  " + paths.of(regions[i], label_width), metric.regions.at(regions[i]), metric);
    }
    omitted += regions.size() - shown;
  }
  columns.append_to(out);
  if (omitted > 0) {
    append(out, {"... and ", counted(omitted, "smaller change"), "; --top 0 shows all.\n"});
  }
  out += "A metric is the sum over the ranks or their highest value, as its rule says.\n";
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
    detail::append_path_table(out, diff_.paths, 30, [&](detail::Columns& columns, auto path_of) {
      add_headings(columns, "Path", true, has_estimates_);
      for (const std::size_t i : rows)
        add_row(columns, path_of(i), diff_.regions[i].inclusive, &diff_.regions[i].self,
                has_estimates_);
    });
    if (has_estimates_)
      out += "~ estimated from a sample of the calls. Error is the standard error of the change.\n";
    if (rows.size() < diff_.regions.size()) {
      append(out, {"... and ", counted(diff_.regions.size() - rows.size(), "region"),
                   " with less effect; --top 0 shows all.\n"});
    }
  }

  void append_functions(std::string& out, const FunctionChanges& functions,
                        std::size_t max_rows) const {
    if (functions.lacks_names)
      out += "The functions of a missing or rebuilt binary are not compared; see --binaries.\n";
    if (functions.list.empty()) {
      append(out, {functions.lacks_names ? "No other" : "No",
                   " function's CPU time changed by more than its samples leave to chance.\n"});
      return;
    }
    const std::size_t shown = std::min(functions.list.size(), max_rows);
    detail::Columns columns;
    add_headings(columns, "Function", functions.has_callers, false);
    for (std::size_t i = 0; i < shown; ++i) {
      const auto& [name, change] = functions.list[i];
      add_row(columns, printable(name), change.inclusive,
              functions.has_callers ? &change.self : nullptr, false);
    }
    const std::size_t room =
        detail::page_width - std::min(detail::page_width, columns.width_after_first());
    columns.append_to(out, std::max<std::size_t>(room, 40));
    if (shown < functions.list.size())
      append(out, {"... and ", functions.list.size() - shown, " more; --top 0 shows all.\n"});
    append(out, {"These are the mean rank's CPU times outside MPI calls, from samples, ",
                 functions.has_callers ? "with" : "without", " the functions called.\n"});
  }

  void append_phases(std::string& out) const {
    detail::Columns columns;
    add_headings(columns, "Phase, on its slowest rank", false, false);
    for (const auto& [label, change] : phases_of(diff_)) add_row(columns, label, change);
    columns.append_to(out);
  }

 private:
  void add_headings(detail::Columns& columns, std::string_view first, bool with_self,
                    bool with_error) const {
    columns.add(first).add("A (s)").add("B (s)").add("Change (s)").add("Change %");
    if (with_error) columns.add("Error (s)");
    if (with_self) columns.add("In self (s)");
    if (diff_.has_spread()) columns.add("Spread (s)").add("");
    columns.end_row();
  }

  void add_row(detail::Columns& columns, std::string_view label, const Change& change,
               const Change* self = nullptr, bool with_error = false) const {
    columns.add(label).add(change.is_new() ? "-" : fixed(change.a.mean / 1e9, decimals_));
    columns.add(change.is_gone() ? "-" : fixed(change.b.mean / 1e9, decimals_));
    columns.add(amount_text(change)).add(per_cent_text(change));
    if (with_error)
      columns.add(change.is_estimated() ? fixed(change.error() / 1e9, decimals_) : "");
    if (self != nullptr) columns.add(amount_text(*self));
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

void append_metadata_changes(std::string& out, const Diff& diff) {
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

}  // namespace

std::string with_sign(double value, unsigned decimals) {
  const std::string text = fixed(value, decimals);
  return text.front() == '-' || text == fixed(0, decimals) ? text : "+" + text;
}

std::string time_change_text(const Change& change) {
  if (change.amount() == 0) return "unchanged";
  const std::string per_cent = per_cent_text(change);
  const auto amount = static_cast<Nanoseconds>(std::round(std::fabs(change.amount())));
  return concat(
      {long_duration_text(amount), change.amount() > 0 ? " slower" : " faster",
       per_cent.empty() ? "" : concat({" (", per_cent, change.is_noise() ? ", noise)" : ")"})});
}

std::vector<std::string> metric_cells(const Change& change, const MetricChange& metric) {
  const auto side = [&](const RunStatistics& runs) {
    return runs.runs == 0 ? "-" : detail::measure_text(runs.mean, metric.unit);
  };
  const std::string size = detail::measure_text(std::fabs(change.amount()), metric.unit);
  const std::string amount = change.amount() == 0 ? "0" : (change.amount() > 0 ? "+" : "-") + size;
  return {side(change.a), side(change.b), metric.is_on_both_sides() ? amount : "",
          per_cent_text(change)};
}

std::string diff_summary(const Diff& diff) {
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

std::string noise_text(const Diff& diff) {
  return concat({diff.statistic == Statistic::max ? "Times are those of the slowest rank"
                                                  : "Times are the mean over the ranks",
                 diff.has_spread()
                     ? ", averaged over the runs. Noise is a change within the spread."
                     : ". With one run a side, noise cannot be told from change."});
}

std::vector<Finding> changes_of_ranks(const Diff& diff) {
  std::vector<std::size_t> regions;
  for (std::size_t i = 0; i < diff.regions.size(); ++i) {
    const int parent = diff.paths[i].parent;
    if (diff.ranks_changed_in(i) &&
        (parent == no_parent || !diff.ranks_changed_in(static_cast<std::size_t>(parent))))
      regions.push_back(i);
  }
  if (regions.empty()) return {};
  const auto time = [&](std::size_t i) {
    return diff.regions[i].inclusive.a.mean + diff.regions[i].inclusive.b.mean;
  };
  std::stable_sort(regions.begin(), regions.end(),
                   [&](std::size_t a, std::size_t b) { return time(a) > time(b); });
  const auto count = [](const RunStatistics& ranks) {
    return static_cast<std::uint64_t>(std::llround(ranks.mean));
  };
  constexpr std::size_t most_named = 3;
  std::string text;
  for (std::size_t i = 0; i < std::min(regions.size(), most_named); ++i) {
    const Change& ranks = diff.ranks_in[regions[i]];
    append(text, {i == 0 ? "in " : " In ", quoted_path(diff.paths, static_cast<int>(regions[i])),
                  ", ", counted(count(ranks.a), "rank"), " became ", count(ranks.b), "."});
  }
  if (regions.size() > most_named)
    append(text, {" They changed in ", counted(regions.size() - most_named, "more region"), "."});
  if (diff.statistic == Statistic::mean)
    text += " A mean counts the missing ranks as zero; --time max compares the slowest.";
  return {{"Ranks", text, static_cast<int>(regions.front())}};
}

std::vector<std::pair<std::string, Change>> phases_of(const Diff& diff) {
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

std::string differing_part(const std::set<std::string>& mine, const std::set<std::string>& theirs) {
  if (mine.empty()) return std::string{not_set};
  std::string whole;
  for (const std::string& value : mine) {
    append(whole, {whole.empty() ? "" : " | ", value.empty() ? "(empty)" : value});
  }
  if (mine.size() != 1 || theirs.size() != 1) return whole;
  const auto entries_of = [](std::string_view list) {
    const std::vector<std::string_view> entries = detail::split(list, ':');
    return std::set<std::string_view>{entries.begin(), entries.end()};
  };
  const std::set<std::string_view> others = entries_of(*theirs.begin());
  const std::set<std::string_view> entries = entries_of(*mine.begin());
  std::string own;
  std::size_t shared = 0;
  for (const std::string_view entry : entries) {
    if (others.count(entry) == 0) append(own, {entry, " "});
    shared += others.count(entry);
  }
  const bool only_order_differs = entries == others;
  const bool is_prose = whole.find(": ") != std::string::npos;
  if (shared < 2 || only_order_differs || is_prose) return whole;
  return concat({own, own.empty() ? "(only the " : "(and ", shared, " that both have)"});
}

std::string diff_table(const Comparison& comparison, std::size_t max_rows) {
  const Diff& diff = comparison.diff;
  std::string out;
  detail::append_wrapped(out, concat({printable(diff.name), ": ", diff_summary(diff)}));
  std::vector<Finding> findings = changes_of_ranks(diff);
  findings.insert(findings.begin(), comparison.causes.begin(), comparison.causes.end());
  append_findings(out, findings);
  const DiffTable table{diff};
  if (!diff.regions.empty()) table.append_regions(out, max_rows);
  out += noise_text(diff) + '\n';
  table.append_phases(out += '\n');
  if (comparison.functions) table.append_functions(out += '\n', *comparison.functions, max_rows);
  if (!diff.metrics.empty()) append_metric_changes(out += '\n', diff, max_rows);
  append_metadata_changes(out += '\n', diff);
  return out;
}

}  // namespace ranklap::command
