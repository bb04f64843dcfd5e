// Formats a Profile as the table of runtime-report.
#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/base/text.hpp>
#include <ranklap/base/units.hpp>
#include <ranklap/base/utf8.hpp>
#include <ranklap/output/columns.hpp>
#include <ranklap/output/folded_rows.hpp>
#include <ranklap/output/metric_tables.hpp>
#include <ranklap/output/notes.hpp>
#include <ranklap/output/path_text.hpp>
#include <ranklap/output/thread_table.hpp>
#include <ranklap/output/unassigned_bytes.hpp>
#include <ranklap/profile/estimates.hpp>
#include <ranklap/profile/names.hpp>
#include <ranklap/profile/outside.hpp>
#include <ranklap/profile/profile.hpp>
#include <ranklap/profile/tree.hpp>

namespace ranklap::detail {

struct TableStyle {
  bool exclusive = false;    // self time in place of inclusive time
  bool call_counts = false;  // the min, mean and max calls on a rank
  bool call_stats = false;   // the shortest, mean and longest call
  bool metadata = false;
  bool efficiency = true;  // the last line, if MPI calls were timed
  bool flat = false;       // all regions are roots, whose inclusive times overlap
  SiblingOrder order = SiblingOrder::as_visited;
  std::size_t path_width = 0;                      // 0 to fit the page
  const char* width_option = "max_column_width=";  // how the user sets that
  double fold_below = 0;                           // a share of the run
};

class Table {
 public:
  Table(const Profile& profile, const TableStyle& style)
      : profile_(profile), style_(style), decimals_(profile.wall_ns.max < 1'000'000'000 ? 6 : 3) {
    for (const Region& region : profile.regions) {
      any_open_ = any_open_ || region.open;
      any_open_estimate_ = any_open_estimate_ || (region.open && region.estimated);
      any_estimated_ = any_estimated_ || region.estimated;
      any_call_site_ = any_call_site_ || is_call_site(region);
    }
    if (any_estimated_ && style.exclusive) self_errors_ = self_errors(profile.regions);
    for (const Metric& metric : profile.metrics()) {
      // Counts and threads have tables of their own.
      if (metric.has_rate || is_thread_metric(metric.name)) {
        any_count_or_threads_ = true;
      } else if (metric.per_region) {
        metrics_.push_back(metric);
      }
    }
  }

  void append_to(std::string& out) {
    add_rows();
    // A table that the user has widened keeps its metrics, however wide that makes it.
    const bool is_widened = style_.path_width != 0 || style_.call_counts || style_.call_stats;
    const bool fits =
        columns_.width_after_first() + std::min(columns_.first_width(), least_name_width) <=
        page_width;
    const std::vector<Metric> apart =
        fits || is_widened ? std::vector<Metric>{} : std::exchange(metrics_, {});
    if (!apart.empty()) add_rows();
    append_rows(out);
    if (const std::string note = thread_note(profile_); !note.empty()) append_wrapped(out, note);
    std::vector<std::size_t> shown = std::move(region_of_row_);
    shown.erase(std::remove(shown.begin(), shown.end(), no_region), shown.end());
    const std::size_t size = out.size();
    append_metric_tables(out, profile_, apart, shown);
    if (any_count_or_threads_) {
      append_count_tables(out, profile_, shown);
      append_thread_table(out, profile_, shown);
    }
    if (out.size() > size) out += '\n';
  }

 private:
  static constexpr std::size_t no_region = SIZE_MAX;

  void add_rows() {
    columns_.clear();
    region_of_row_.assign(1, no_region);
    add_headings();
    columns_.reserve_rows(profile_.regions.size() + 2);
    region_of_row_.reserve(profile_.regions.size() + 2);
    // Each entry is a region above the next row, whose folded row comes after its other children.
    std::vector<int> above{no_parent};
    const auto leave_levels = [&](std::size_t levels) {
      for (; above.size() > levels; above.pop_back())
        add_folded_row(above.back(), above.size() - 1);
    };
    for (const TreeRow row : depth_first(profile_.regions, style_.order)) {
      if (folded_.hides(row.region)) continue;
      leave_levels(row.depth + 1);
      above.push_back(static_cast<int>(row.region));
      const Region& region = profile_.regions[row.region];
      add_row(region, row.depth,
              self_errors_.empty() ? inclusive_error(region) : self_errors_[row.region]);
      region_of_row_.push_back(row.region);
    }
    leave_levels(0);
    add_outside_row();
  }

  void append_rows(std::string& out) const {
    // With extra columns no width fits the page, and names keep the room they have without them.
    const std::size_t room = page_width - std::min(page_width, columns_.width_after_first());
    // The lines of mpi.sites are of no use if they are cut.
    const std::size_t fitting = any_call_site_ ? 72 : room < 16 ? 32 : room;
    const std::size_t width = style_.path_width != 0 ? style_.path_width : fitting;
    SiblingNames names{profile_.regions};
    columns_.append_to(out, width, [&](std::size_t row, std::string_view label, std::size_t cells) {
      if (row >= region_of_row_.size() || region_of_row_[row] == no_region)
        return shortened(label, cells);
      // The marks of an open or estimated region follow its name.
      const std::string name = shown_name(profile_.regions[region_of_row_[row]].name);
      if (!starts_with(label, name) || cells < 8) return shortened(label, cells);
      const std::string_view marks = label.substr(name.size());
      return concat({names.shortened(region_of_row_[row], cells - marks.size()), marks});
    });
    if (!folded_.by_parent.empty())
      append_wrapped(out, folding_note(profile_, folded_, style_.fold_below));
    if (style_.exclusive) out += "Times are exclusive: each leaves out the regions within.\n";
    if (any_open_)
      out += "* still open at this report, or when recording stopped; counted up to then.\n";
    if (any_estimated_)
      out += "~ estimated from a sample of the calls, with that standard error.\n";
    if (any_open_estimate_)
      out +=
          "* ~ if the open call is not in the sample, it may be far longer than it counts for.\n";
    if (style_.path_width == 0 && columns_.first_width() > width) {
      append(out, {"Long names are cut; ", style_.width_option, columns_.first_width(),
                   " shows them whole.\n"});
    }
  }

  void add_headings() {
    columns_.add("Path").add("Min time/rank").add("Avg time/rank").add("Max time/rank");
    columns_.add("Time %").add("Calls").add("Ranks").add("Slowest");
    if (any_estimated_) columns_.add("Error");
    if (style_.call_counts)
      columns_.add("Min calls/rank").add("Avg calls/rank").add("Max calls/rank");
    if (style_.call_stats) columns_.add("Min time/call").add("Avg time/call").add("Max time/call");
    for (const Metric& metric : metrics_) columns_.add(printable(metric.name));
    columns_.end_row();
  }

  void add_row(const Region& region, std::size_t depth, double error) {
    label_.assign(2 * depth, ' ');
    if (is_printable_ascii(region.name) && !region.name.empty()) {
      label_ += region.name;
    } else {
      label_ += shown_name(region.name);
    }
    if (region.open) label_ += " *";
    if (error >= 0) label_ += " ~";
    const Spread& time = style_.exclusive ? region.self_ns : region.inclusive_ns;
    columns_.add(label_).add(seconds(time.min)).add(seconds(time.sum / region.rank_count));
    columns_.add(seconds(time.max)).add(share_of_run(time.sum));
    columns_.add(Numeral{region.calls.sum});
    const std::size_t ranks = profile_.ranks.size();
    if (static_cast<std::size_t>(region.rank_count) == ranks) {
      columns_.add(Numeral{ranks});
    } else {
      columns_.add(concat({region.rank_count, "/", ranks}));
    }
    columns_.add(Numeral{time.max_rank});
    if (any_estimated_) columns_.add(error >= 0 ? seconds(error).text() : "");
    add_optional_cells(region);
    columns_.end_row();
  }

  // The extremes of a sum are unknown. Its mean is over the ranks that entered the parent.
  void add_folded_row(int parent, std::size_t depth) {
    const auto found = folded_.by_parent.find(parent);
    if (found == folded_.by_parent.end()) return;
    const FoldedRow& row = found->second;
    const double ranks = parent == no_parent
                             ? static_cast<double>(profile_.ranks.size())
                             : profile_.regions[static_cast<std::size_t>(parent)].rank_count;
    columns_.add(concat({std::string(2 * depth, ' '), "(", row.regions, " small regions)",
                         row.is_estimated ? " ~" : ""}));
    columns_.add("-").add(seconds(row.time_sum / ranks)).add("-").add(share_of_run(row.time_sum));
    columns_.add(Numeral{row.calls}).add("-").add("-");
    const int optional =
        (any_estimated_ ? 1 : 0) + (style_.call_counts ? 3 : 0) + (style_.call_stats ? 3 : 0);
    for (int i = 0; i < optional; ++i) columns_.add("");
    for (const Metric& metric : metrics_) {
      const auto total = row.totals.find(metric.name);
      columns_.add(total == row.totals.end() ? "" : measure_text(total->second, metric.unit));
    }
    columns_.end_row();
    region_of_row_.push_back(no_region);
  }

  // A file of several ranks may give only the mean of this time.
  void add_outside_row() {
    const double sum = outside_sum(profile_, style_.flat);
    const std::size_t ranks = profile_.ranks.size();
    if (sum <= 0 || ranks == 0) return;
    const auto add_if_known = [&](const Numeral& number) {
      columns_.add(profile_.outside_ns ? number.text() : "-");
    };
    const Spread time = profile_.outside_ns.value_or(Spread{});
    columns_.add(outside_name);
    add_if_known(seconds(time.min));
    columns_.add(seconds(sum / static_cast<double>(ranks)));
    add_if_known(seconds(time.max));
    columns_.add(share_of_run(sum)).add("-").add(Numeral{ranks});
    add_if_known(Numeral{time.max_rank});
    columns_.end_short_row();
  }

  Numeral share_of_run(double ns) const {
    return {profile_.wall_ns.sum > 0 ? 100 * ns / profile_.wall_ns.sum : 0, 1};
  }

  void add_optional_cells(const Region& region) {
    const auto calls = static_cast<double>(region.calls.sum);

    if (style_.call_counts) {
      columns_.add(Numeral{region.calls.min}).add(Numeral{calls / region.rank_count, 1});
      columns_.add(Numeral{region.calls.max});
    }
    if (style_.call_stats) {
      columns_.add(duration_text(static_cast<double>(region.call_min_ns)));
      columns_.add(duration_text(region.call_sum_ns / std::max(calls, 1.0)));
      columns_.add(duration_text(static_cast<double>(region.call_max_ns)));
    }
    for (const Metric& metric : metrics_) columns_.add(metric_cell(region, metric));
  }

  template <class Number>
  Numeral seconds(Number ns) const {
    return {static_cast<double>(ns) / 1e9, decimals_};
  }

  const Profile& profile_;
  const TableStyle& style_;
  unsigned decimals_;
  bool any_open_ = false;
  bool any_estimated_ = false;
  bool any_open_estimate_ = false;
  bool any_call_site_ = false;
  bool any_count_or_threads_ = false;
  const FoldedRows folded_ = fold_small_regions(profile_, style_.fold_below, style_.flat);
  std::vector<Metric> metrics_;  // those with columns
  std::vector<std::size_t> region_of_row_;
  std::vector<double> self_errors_;  // empty unless shown
  Columns columns_;
  std::string label_;
};

inline std::string profile_table(const Profile& profile, const TableStyle& style = {}) {
  std::string out = heading(profile);
  if (style.metadata) {
    for (const auto& [key, value] : profile.metadata)
      append(out, {printable(key), ": ", shown_metadata(profile, key), "\n"});
  }
  if (profile.regions.empty()) {
    out += "No regions to show.\n";
  } else {
    Table{profile, style}.append_to(out);
  }
  append_measures(out, profile);
  if (const std::string note = note_on_bytes_in_no_region(profile); !note.empty())
    append_wrapped(out, note);
  // Fencing changes what a kernel's time means, so it is shown even without print.metadata.
  if (const auto fence = profile.metadata.find("kokkos.fence"); fence != profile.metadata.end()) {
    append_wrapped(out, concat({"kokkos.fence: ", printable(fence->second)}));
  }
  append_sample_count(out, profile);
  append_overhead(out, profile);
  append_problems(out, profile);
  if (style.efficiency) append_efficiency(out, efficiency_of(profile));
  // The empty line after the metrics' tables is needed only if something follows them.
  if (out.compare(out.size() - 2, 2, "\n\n") == 0) out.pop_back();
  return out;
}

}  // namespace ranklap::detail
