#include "output/scaling_text.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include <ranklap/output/columns.hpp>
#include <ranklap/output/notes.hpp>
#include <ranklap/output/path_text.hpp>

#include "findings/words.hpp"
#include "output/diff_text.hpp"
#include "text.hpp"

namespace ranklap::command {
namespace {

constexpr std::size_t most_regions_named = 3;
constexpr double negligible_loss = 0.01;  // as a share of the largest run
constexpr std::size_t least_path_width = 32;

std::string per_cent(std::optional<double> fraction) {
  return fraction ? fixed(100 * *fraction, 1) + "%" : "-";
}

bool has_threads(const ScalingStudy& study) {
  return std::any_of(study.sizes.begin(), study.sizes.end(),
                     [](const RunSize& size) { return size.threads > 1; });
}

bool has_repeats(const ScalingStudy& study) {
  return std::any_of(study.whole_run.begin(), study.whole_run.end(),
                     [](const RunStatistics& time) { return time.runs > 1; });
}

unsigned decimals_for(const ScalingStudy& study) {
  return std::min(study.whole_run.front().mean, study.whole_run.back().mean) < 1e9 ? 6 : 3;
}

// A loss that is within the spread of the repeats may be chance.
bool is_clear_loss(const ScalingStudy& study, const Series& series) {
  const double of_base = (series.front().max - series.front().min) /
                         (study.is_weak ? 1 : study.growth(study.largest()));
  return study.lost(series) > std::max({of_base, series.back().max - series.back().min,
                                        negligible_loss * study.whole_run.back().mean});
}

std::string whole_run_text(const ScalingStudy& study) {
  const Series& time = study.whole_run;
  const std::size_t last = study.largest();
  std::string text = concat({"on ", size_text(study.sizes.back()), " it takes ",
                             long_duration_text(time.back().mean), " against an ideal ",
                             long_duration_text(study.ideal(time, last))});
  const std::optional<double> efficiency = study.efficiency(time, last);
  if (!efficiency) return text + ".";
  append(text, {", an efficiency of ", per_cent(efficiency), "."});
  // Amdahl's law, solved for the serial share: the metric of Karp and Flatt.
  const double serial = (1 / *efficiency - 1) / std::max(study.growth(last) - 1, 1e-9);
  if (study.is_weak || serial > 1 || !is_clear_loss(study, time)) return text;
  // On many cores a tiny share matters, so it keeps two digits.
  const auto decimals =
      static_cast<unsigned>(std::clamp(-std::floor(std::log10(serial)) - 1, 1.0, 6.0));
  return concat({text, " By Amdahl's law, that is as if ", fixed(100 * serial, decimals),
                 "% of the run on ", size_text(study.sizes.front()), " were serial."});
}

void append_regions(std::string& out, const ScalingStudy& study, std::size_t max_rows) {
  std::vector<std::size_t> rows = regions_by_loss(study);
  rows.resize(std::min(rows.size(), max_rows));
  const unsigned decimals = decimals_for(study);
  // Has `count` of the sizes after the base, evenly spaced, and always the largest.
  const auto fill = [&](detail::Columns& columns, std::size_t count, auto path_of) {
    std::vector<std::size_t> sizes;
    for (std::size_t i = 1; i <= count; ++i) sizes.push_back(i * study.largest() / count);
    columns.add("Path");
    for (const std::size_t size : sizes) columns.add("Eff. " + short_size_text(study, size));
    columns.add("Time (s)").add("Lost (s)").add("In self (s)").end_row();
    for (const std::size_t i : rows) {
      const auto& [inclusive, self] = study.regions[i];
      columns.add(path_of(i));
      for (const std::size_t size : sizes) columns.add(per_cent(study.efficiency(inclusive, size)));
      columns.add(inclusive.back().runs == 0 ? "-" : fixed(inclusive.back().mean / 1e9, decimals));
      columns.add(with_sign(study.lost(inclusive) / 1e9, decimals));
      columns.add(with_sign(study.lost(self) / 1e9, decimals)).end_row();
    }
  };
  std::size_t count = 1;
  for (; count < study.largest(); ++count) {
    detail::Columns trial;
    fill(trial, count + 1, [](std::size_t /*region*/) { return ""; });
    if (trial.width_after_first() + least_path_width > detail::page_width) break;
  }
  detail::append_path_table(
      out, study.paths, least_path_width,
      [&](detail::Columns& columns, auto path_of) { fill(columns, count, path_of); });
  if (rows.size() < study.regions.size()) {
    append(out, {"... and ", counted(study.regions.size() - rows.size(), "more region"),
                 "; --top 0 shows all.\n"});
  }
  detail::append_wrapped(
      out, concat({"Eff. is the efficiency at that size",
                   count < study.largest() ? "; the CSV and the page have every size" : "",
                   ". Time is on ", size_text(study.sizes.back()),
                   ", and Lost is how far it is above the ideal. In self is the same for the "
                   "region's own code."}));
}

}  // namespace

std::string scaling_summary(const ScalingStudy& study) {
  std::size_t runs = 0;
  for (const RunStatistics& time : study.whole_run) runs += time.runs;
  return concat({study.is_weak ? "weak" : "strong", " scaling from ",
                 size_text(study.sizes.front()), " to ", size_text(study.sizes.back()), ", ",
                 counted(runs, "run")});
}

std::string short_size_text(const ScalingStudy& study, std::size_t size) {
  const auto [ranks, threads] = study.sizes[size];
  return concat({ranks, has_threads(study) ? concat({"x", threads}) : ""});
}

std::vector<Finding> scaling_findings(const ScalingStudy& study) {
  std::vector<Finding> findings{{"Whole run", whole_run_text(study)}};
  for (const std::size_t i : regions_by_loss(study)) {
    const Series& self = study.regions[i].self;
    if (findings.size() > most_regions_named) break;
    if (!is_clear_loss(study, self)) continue;
    const std::string ideal =
        self.front().runs == 0
            ? ", and the smallest run never enters it"
            : " against an ideal " + long_duration_text(study.ideal(self, study.largest()));
    findings.push_back(
        {findings.size() == 1 ? "Loses most" : "Also loses",
         concat({quoted_path(study.paths, static_cast<int>(i)), " loses ",
                 long_duration_text(study.lost(self)), " in its self time, which is ",
                 long_duration_text(self.back().mean), ideal, "."}),
         static_cast<int>(i), true});
  }
  return findings;
}

std::vector<Finding> scaling_notes(const ScalingStudy& study) {
  std::vector<Finding> notes{
      {"Noise", has_repeats(study)
                    ? "Times are those of the slowest rank, averaged over the runs of one size."
                    : "Times are those of the slowest rank. With one run a size, noise cannot be "
                      "told from loss."}};
  if (has_threads(study)) {
    notes.push_back({"Threads", concat({"The numbers of threads are from the metadata ",
                                        in_quotes(study.thread_source), "."})});
  }
  return notes;
}

std::vector<std::vector<std::string>> size_rows(const ScalingStudy& study) {
  const unsigned decimals = decimals_for(study);
  std::vector<std::vector<std::string>> rows;
  for (std::size_t i = 0; i < study.sizes.size(); ++i) {
    const RunStatistics& time = study.whole_run[i];
    const std::optional<double> speedup = study.speedup(study.whole_run, i);
    rows.push_back({std::to_string(study.sizes[i].ranks), std::to_string(study.sizes[i].threads),
                    std::to_string(time.runs), fixed(time.mean / 1e9, decimals),
                    time.runs > 1 ? fixed((time.max - time.min) / 1e9, decimals) : "-",
                    speedup ? fixed(*speedup, 2) : "-",
                    per_cent(study.efficiency(study.whole_run, i))});
  }
  return rows;
}

std::string scaling_tables(const ScalingStudy& study, std::size_t max_rows) {
  std::string out;
  detail::append_wrapped(out, concat({printable(study.name), ": ", scaling_summary(study)}));
  detail::Columns sizes;
  sizes.end_row(size_headings);
  for (const std::vector<std::string>& row : size_rows(study)) sizes.end_row(row);
  sizes.append_to(out);
  for (const Finding& note : scaling_notes(study)) append(out, {note.text, "\n"});
  if (!study.regions.empty()) append_regions(out, study, max_rows);
  append_findings(out, scaling_findings(study));
  return out;
}

}  // namespace ranklap::command
