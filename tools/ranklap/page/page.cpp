// Writes the data that page/data.d.ts describes, and puts it into the page.
#include "page/page.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <string_view>

#include <ranklap/output/json_writer.hpp>
#include <ranklap/output/notes.hpp>
#include <ranklap/output/profile_json.hpp>
#include <ranklap/profile/estimates.hpp>
#include <ranklap/profile/outside.hpp>

#include "analysis/add.hpp"
#include "analysis/findings.hpp"
#include "analysis/paths.hpp"
#include "output/diff_text.hpp"
#include "page/metrics.hpp"
#include "page_text.hpp"
#include "text.hpp"

namespace ranklap::command {
namespace {

using detail::JsonWriter;

// These limits keep the file near 5 MB, and the heat map quick to draw, however large the job.
constexpr std::size_t max_heat_cells = 500'000;
constexpr std::size_t max_heat_rows = 1000;
constexpr double heat_steps = 10'000;

template <class List, class JsonOf>
void write_list(JsonWriter& json, std::string_view key, const List& list, JsonOf json_of) {
  json.line().key(key).open('[');
  for (const auto& entry : list) json.raw(json_of(entry));
  json.close(']');
}

std::string boolean(bool value) { return value ? "true" : "false"; }

std::string error_text(double ns) { return ns < 0 ? "null" : fixed(ns, 0); }

void write_paths(JsonWriter& json, const std::vector<Region>& regions) {
  json.key("name").open('[');
  for (const Region& region : regions) json.value(detail::shown_name(region.name));
  json.close(']');
  write_list(json, "parent", regions, [](const Region& r) { return std::to_string(r.parent); });
}

void write_findings_and_problems(JsonWriter& json, const std::vector<Finding>& findings,
                                 const Notes& notes) {
  json.line().key("findings").open('[');
  for (const Finding& finding : findings) {
    json.open('{')
        .field("topic", finding.topic)
        .field("text", finding.text)
        .field("region", finding.region)
        .close('}');
  }
  json.close(']').line().key("problems").open('[');
  for (const Problem& note : notes) json.value(note.message);
  json.close(']');
}

void write_regions(JsonWriter& json, const std::vector<Region>& regions) {
  write_paths(json.line().key("regions").open('{'), regions);
  write_list(json, "min", regions,
             [](const Region& r) { return std::to_string(r.inclusive_ns.min); });
  write_list(json, "mean", regions,
             [](const Region& r) { return fixed(r.inclusive_ns.sum / r.rank_count, 0); });
  write_list(json, "max", regions,
             [](const Region& r) { return std::to_string(r.inclusive_ns.max); });
  write_list(json, "self", regions,
             [](const Region& r) { return fixed(r.self_ns.sum / r.rank_count, 0); });
  write_list(json, "calls", regions, [](const Region& r) { return std::to_string(r.calls.sum); });
  write_list(json, "ranks", regions, [](const Region& r) { return std::to_string(r.rank_count); });
  write_list(json, "slowest", regions,
             [](const Region& r) { return std::to_string(r.inclusive_ns.max_rank); });
  write_list(json, "open", regions, [](const Region& r) { return boolean(r.open); });

  write_list(json, "error", regions,
             [](const Region& r) { return error_text(detail::inclusive_error(r)); });
  write_list(json, "selfError", detail::self_errors(regions), error_text);
  json.close('}');
}

// The time outside the regions is shown as one more root, after them all.
void write_regions_and_outside(JsonWriter& json, const Profile& profile) {
  const double sum = detail::outside_sum(profile);
  if (sum <= 0 || profile.regions.empty()) return write_regions(json, profile.regions);
  std::vector<Region> rows = profile.regions;
  json.key("outside").open('{').field("row", rows.size());
  json.field("hasExtremes", profile.outside_ns.has_value()).close('}');
  Region& outside = rows.emplace_back();
  outside.name = detail::outside_name;
  outside.rank_count = static_cast<int>(profile.ranks.size());
  const std::int64_t mean = detail::rounded(sum / outside.rank_count);
  outside.inclusive_ns = outside.self_ns = profile.outside_ns.value_or(Spread{mean, mean, sum});
  write_regions(json, rows);
}

// Returns the longest regions that fit in the heat map, in the order of the tree.
std::vector<std::size_t> heat_rows(const Profile& profile) {
  if (profile.ranks.size() < 2 || !has_rank_rows(profile)) return {};
  std::vector<std::size_t> rows(profile.regions.size());
  std::iota(rows.begin(), rows.end(), 0);
  std::stable_sort(rows.begin(), rows.end(), [&](std::size_t a, std::size_t b) {
    return profile.regions[a].inclusive_ns.max > profile.regions[b].inclusive_ns.max;
  });
  const std::size_t room =
      std::clamp<std::size_t>(max_heat_cells / profile.ranks.size(), 1, max_heat_rows);
  rows.resize(std::min(rows.size(), room));
  std::sort(rows.begin(), rows.end());
  return rows;
}

void write_heat_cells(JsonWriter& json, const Profile& profile, const Region& region,
                      Nanoseconds RankTime::*time) {
  Nanoseconds longest = 1;
  for (const RankTime& row : region.per_rank) longest = std::max(longest, row.*time);
  const double unit = static_cast<double>(longest) / heat_steps;
  json.open('{').key("unit").raw(fixed(unit, 4)).key("cells").open('[');
  auto row = region.per_rank.begin();
  for (const int rank : profile.ranks) {
    const bool entered = row != region.per_rank.end() && row->rank == rank;
    json.value(entered ? std::lround(static_cast<double>((*row++).*time) / unit) : -1);
  }
  json.close(']').close('}');
}

void write_ranks(JsonWriter& json, const Profile& profile) {
  detail::write_field(json.line(), "ranks", profile.ranks);
  json.line().key("hosts").open('[');
  for (const auto& [host, ranks] : profile.hosts) {
    json.open('[').value(printable(host)).open('[');
    for (const int rank : ranks) json.value(rank);
    json.close(']').close(']');
  }
  json.close(']').line().key("heat").open('[');
  for (const std::size_t i : heat_rows(profile)) {
    json.line().open('{').field("region", i);
    write_heat_cells(json.key("inclusive"), profile, profile.regions[i], &RankTime::inclusive_ns);
    write_heat_cells(json.key("self"), profile, profile.regions[i], &RankTime::self_ns);
    json.close('}');
  }
  json.close(']');
}

void write_block(JsonWriter& json, const LoopBlock& block) {
  const Spread& each = block.iteration_ns;
  json.line().open('{').field("first", block.first_index).field("last", block.last_index);
  json.field("iterations", block.iterations.max).field("slowest", each.max_rank);
  json.field("min", each.min).field("max", each.max);
  json.key("mean").raw(fixed(each.sum / block.rank_count, 0)).close('}');
}

void write_loop_series(JsonWriter& json, const std::vector<Loop>& loops) {
  json.line().key("loops").open('[');
  for (const Loop& loop : loops) {
    json.open('{').field("name", detail::shown_name(loop.name));
    json.field("unfit", loop.block_size == detail::unmergeable_series);
    json.key("iterations")
        .raw(fixed(static_cast<double>(loop.iterations.sum) / loop.rank_count, 2));
    json.key("before").raw(fixed(loop.before_ns.sum / loop.rank_count, 0));
    json.key("inside").raw(fixed(loop.time_ns.sum / loop.rank_count, 0)).key("blocks").open('[');
    for (const LoopBlock& block : loop.blocks) write_block(json, block);
    json.close(']').close('}');
  }
  json.close(']');
}

void write_metadata_rows(JsonWriter& json, const Profile& profile) {
  const auto write_row = [&](std::string_view key, const std::string& value) {
    json.line().open('[').value(printable(key)).value(value).close(']');
  };
  json.line().key("metadata").open('[');
  for (const auto& [key, value] : profile.metadata) {
    const auto varies = profile.metadata_varies.find(key);
    write_row(key, printable(value) + (varies == profile.metadata_varies.end()
                                           ? ""
                                           : concat({" (on rank ", std::to_string(varies->second),
                                                     "; others differ)"})));
  }
  if (!profile.reason.empty()) write_row("saved because of", printable(profile.reason));
  if (profile.region_cost_ns > 0) {
    write_row("ranklap's own overhead", detail::overhead_text(profile));
  }
  json.close(']');
}

void write_component(JsonWriter& json, const Component& component, const Notes& common_notes) {
  const Profile& profile = component.profile;
  const std::string heading = detail::heading(profile);
  const std::size_t after_name = printable(profile.name).size() + 2;
  json.open('{').field("kind", "profile").field("name", detail::shown_name(profile.name));
  json.field("summary", heading.substr(after_name, heading.find('\n') - after_name));
  json.key("total").raw(fixed(profile.wall_ns.sum, 0));
  Notes notes = problem_notes_of(profile);
  add_notes(notes, component.notes);
  add_notes(notes, common_notes);
  write_findings_and_problems(json, component.findings, notes);
  write_regions_and_outside(json, profile);
  write_metrics(json, profile);
  write_ranks(json, profile);
  write_loop_series(json, profile.loops);
  write_metadata_rows(json, profile);
  json.close('}');
}

std::vector<Finding> findings_in_diff(const Diff& diff) {
  std::vector<Finding> findings{{"In all", diff_summary(diff)}};
  for (const auto& [topic, sign] : {std::pair{"Slowed most", 1.0}, {"Sped up most", -1.0}}) {
    Finding finding{topic, {}};
    double most = 0;
    for (std::size_t i = 0; i < diff.regions.size(); ++i) {
      const Change& self = diff.regions[i].self;
      if (self.is_noise() || sign * self.amount() <= most) continue;
      most = sign * self.amount();
      finding.region = static_cast<int>(i);
    }
    if (finding.region == no_parent) continue;
    const auto i = static_cast<std::size_t>(finding.region);
    finding.text = concat({"\"", path_text(diff.paths, i, 70), "\" is ",
                           time_change_text(diff.regions[i].self), " in its self time."});
    findings.push_back(finding);
  }
  if (!diff.common_mpi_library.empty()) {
    findings.push_back({"Same MPI library", printable(diff.common_mpi_library)});
  }
  return findings;
}

void write_changes(JsonWriter& json, const Diff& diff) {
  const auto time = [](const RunStatistics& sample) {
    return sample.runs == 0 ? "null" : fixed(sample.mean, 0);
  };
  write_paths(json.line().key("regions").open('{'), diff.paths);
  write_list(json, "a", diff.regions, [&](const RegionChange& r) { return time(r.inclusive.a); });
  write_list(json, "b", diff.regions, [&](const RegionChange& r) { return time(r.inclusive.b); });
  write_list(json, "selfChange", diff.regions,
             [](const RegionChange& r) { return fixed(r.self.amount(), 0); });
  write_list(json, "spread", diff.regions,
             [](const RegionChange& r) { return fixed(r.inclusive.spread(), 0); });
  write_list(json, "noise", diff.regions,
             [](const RegionChange& r) { return boolean(r.inclusive.is_noise()); });
  write_list(json, "error", diff.regions,
             [](const RegionChange& r) { return error_text(r.inclusive.error()); });
  json.close('}');
}

void write_comparison(JsonWriter& json, const Comparison& comparison, const Notes& notes) {
  const Diff& diff = comparison.diff;
  json.open('{').field("kind", "diff").field("name", detail::shown_name(diff.name));
  json.field("summary", concat({"A: ", comparison.a, ". B: ", comparison.b, ". Times are ",
                                diff.statistic == Statistic::max ? "the slowest rank's."
                                                                 : "the mean over the ranks."}));
  json.field("hasSpread", diff.has_spread());
  std::vector<Finding> findings = findings_in_diff(diff);
  findings.insert(findings.begin() + 1, comparison.causes.begin(), comparison.causes.end());
  write_findings_and_problems(json, findings, notes);
  write_changes(json, diff);
  write_metrics(json, diff);
  json.line().key("phases").open('[');
  for (const auto& [label, change] : phases_of(diff)) {
    json.open('[').value(label).raw(fixed(change.a.mean, 0)).raw(fixed(change.b.mean, 0));
    json.value(time_change_text(change)).close(']');
  }
  json.close(']').line().key("metadata").open('[');
  for (const auto& [key, values] : diff.metadata) {
    json.open('[').value(printable(key)).value(printable(differing_part(values.a, values.b)));
    json.value(printable(differing_part(values.b, values.a))).close(']');
  }
  json.close(']').close('}');
}

template <class Part, class Write>
std::string page_of(const std::vector<Part>& parts, const Notes& notes, Write write) {
  std::string data;
  JsonWriter json{data};
  json.open('{').key("components").open('[');
  for (const Part& part : parts) write(json, part, notes);
  json.close(']').close('}');

  // With no "<" in it, nothing in the data can end its element or begin another.
  std::string element = R"(<script id="data" type="application/json">)";
  for (const char c : data) {
    if (c == '<') {
      element += "\\u003c";
    } else {
      element += c;
    }
  }
  constexpr std::string_view place = "<!-- data -->";
  std::string page{page_text};
  return page.replace(page.find(place), place.size(), element + "</script>");
}

}  // namespace

std::string profile_page(const std::vector<Component>& components, const Notes& notes) {
  return page_of(components, notes, write_component);
}

std::string diff_page(const std::vector<Comparison>& comparisons, const Notes& notes) {
  return page_of(comparisons, notes, write_comparison);
}

}  // namespace ranklap::command
