// Writes a Profile as the "json-split" that Hatchet's GraphFrame.from_caliper reads.
#pragma once

#include <algorithm>
#include <climits>
#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/base/text.hpp>
#include <ranklap/output/json_writer.hpp>
#include <ranklap/output/profile_json.hpp>
#include <ranklap/output/thread_table.hpp>
#include <ranklap/profile/profile.hpp>

namespace ranklap::detail {

// Returns the names of the columns: five fixed ones, and then one for each metric. A metric gets
// the prefix "metric." if its name is that of another column, or of one that Hatchet adds.
inline std::vector<std::string> split_column_names(const std::vector<Metric>& metrics) {
  std::vector<std::string> columns = {"path", "mpi.rank", "time", "time (inc)", "calls"};
  std::set<std::string> taken = {"name", "nid", "node", "rank"};
  taken.insert(columns.begin(), columns.end());
  for (const Metric& metric : metrics) {
    std::string name = metric.name;
    while (!taken.insert(name).second) name.insert(0, "metric.");
    columns.push_back(name);
  }
  return columns;
}

inline void write_split_columns(JsonWriter& json, const std::vector<Metric>& metrics) {
  const std::vector<std::string> columns = split_column_names(metrics);
  json.key("columns").open('[');
  for (const std::string& column : columns) json.value(column);
  json.close(']').line().key("column_metadata").open('[');
  for (const std::string& column : columns) {
    json.open('{').field("is_value", column != "path").close('}');
  }
  json.close(']').line().key("ranklap.metrics").open('[');
  std::size_t column = columns.size() - metrics.size();
  for (const Metric& metric : metrics) {
    json.open('{').field("column", columns[column++]).field("unit", metric.unit);
    json.field("rule", name_of(metric.rule)).field("per_region", metric.per_region).close('}');
  }
  json.close(']');
}

// Writes one rank's value of a metric: 0 if the rank has none, and null if a merge has lost it.
// `possible_ranks` is the number of ranks that could have a value.
inline void write_rank_value(JsonWriter& json, const std::map<std::string, Measure>& measures,
                             const std::string& name, int rank, std::size_t possible_ranks) {
  const auto found = measures.find(name);
  if (found == measures.end()) {
    json.value(0);
    return;
  }
  const Measure& measure = found->second;
  const auto rank_count = static_cast<std::size_t>(measure.rank_count);
  const auto row =
      std::lower_bound(measure.per_rank.begin(), measure.per_rank.end(), rank,
                       [](const auto& entry, int wanted) { return entry.first < wanted; });
  const bool is_same_on_all =
      rank_count == possible_ranks && measure.value.min == measure.value.max;
  if (row != measure.per_rank.end() && row->first == rank) {
    json.value(row->second);
  } else if (rank == measure.value.max_rank || is_same_on_all) {
    json.value(measure.value.max);
  } else if (rank == measure.value.min_rank) {
    json.value(measure.value.min);
  } else {
    json.raw(rank_count == 1 || rank_count == measure.per_rank.size() ? "0" : "null");
  }
}

inline void write_seconds(JsonWriter& json, Nanoseconds ns) {
  json.raw(Numeral{static_cast<double>(ns) / 1e9, 9}.text());
}

inline void write_flagged_nodes(JsonWriter& json, std::string_view key, const Profile& profile,
                                bool Region::*flag) {
  json.line().key(key).open('[');
  for (std::size_t i = 0; i < profile.regions.size(); ++i) {
    if (profile.regions[i].*flag) json.value(i);
  }
  json.close(']');
}

// Returns the JSON number that a text of the metadata spells, or an empty text. Text stays text if
// a reader would lose something: leading zeros, as of an id, or digits that 64 bits cannot hold.
inline std::string as_json_number(std::string_view text) {
  text = trimmed(text);
  const auto take = [&](std::string_view one_of) {
    const bool found = !text.empty() && one_of.find(text.front()) != std::string_view::npos;
    if (found) text.remove_prefix(1);
    return found;
  };
  const auto take_sign = [&] { return !take("+") && take("-") ? "-" : ""; };
  const auto take_digits = [&] {
    const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
    text.remove_prefix(digits.size());
    return digits;
  };
  std::string number = take_sign();
  const std::string_view whole = take_digits();
  const bool has_point = take(".");
  const std::string_view fraction = take_digits();
  if (whole.size() + fraction.size() == 0 || whole.size() > 18 ||
      (whole.size() > 1 && whole.front() == '0'))
    return "";
  append(number, {whole.empty() ? "0" : whole, has_point ? "." : "",
                  has_point && fraction.empty() ? "0" : fraction});
  if (take("eE")) {
    append(number, {"e", take_sign()});
    const std::string_view exponent = take_digits();
    if (parse_integer(exponent).value_or(INT_MAX) > 290) return "";
    number += exponent;
  }
  return text.empty() ? number : "";
}

// Hatchet takes every other top-level key as metadata.
inline void write_split_metadata(JsonWriter& json, const Profile& profile) {
  json.line().field("ranklap.name", profile.name).field("ranklap.run_id", profile.run_id);
  write_seconds(json.key("ranklap.wall_s"), profile.wall_ns.max);
  write_seconds(json.key("ranklap.overhead_s"), profile.overhead_ns.max);
  write_field(json.line(), "ranklap.world_ranks", profile.ranks);
  write_field(json.line(), "ranklap.missing_ranks", profile.missing_ranks);
  json.line().key("ranklap.problems").open('[');
  for (const Problem& problem : profile.problems) json.value(problem.message);
  json.close(']');
  if (const std::string note = thread_note(profile); !note.empty())
    json.line().field("ranklap.thread_note", note);
  write_flagged_nodes(json, "ranklap.open_nodes", profile, &Region::open);
  write_flagged_nodes(json, "ranklap.estimated_nodes", profile, &Region::estimated);
  json.line().key("ranklap.estimated_errors").open('[');
  for (const Region& region : profile.regions) {
    if (region.estimated) write_seconds(json, region.error_ns);
  }
  json.close(']');
  for (const auto& [key, value] : profile.metadata) {
    const bool taken = key == "columns" || key == "column_metadata" || key == "nodes" ||
                       key == "data" || starts_with(key, "ranklap.");
    json.line().key(taken ? concat({"metadata.", key}) : key);
    if (const std::string number = as_json_number(value); !number.empty()) {
      json.raw(number);
    } else {
      json.value(value);
    }
  }
}

// The regions must have their per_rank rows. Hatchet fills in every rank from 0 up to the highest
// that it sees, so in this format a rank is numbered by its position in the list of world ranks.
inline std::string profile_json_split(const Profile& profile) {
  std::string out;
  JsonWriter json{out};
  const std::vector<Metric> metrics = profile.metrics();
  write_split_columns(json.open('{'), metrics);
  write_split_metadata(json, profile);
  const auto write_row = [&](std::size_t node, const Region& region, const RankTime& row) {
    const auto place = std::lower_bound(profile.ranks.begin(), profile.ranks.end(), row.rank);
    json.line().open('[').value(node).value(place - profile.ranks.begin());
    write_seconds(json, row.self_ns);
    write_seconds(json, row.inclusive_ns);
    json.value(row.calls);
    for (const Metric& metric : metrics) {
      if (metric.per_region) {
        write_rank_value(json, region.counters, metric.name, row.rank, region.per_rank.size());
      } else {
        write_rank_value(json, profile.measures, metric.name, row.rank, profile.ranks.size());
      }
    }
    json.close(']');
  };
  const auto write_node = [&](std::string_view label, int parent) {
    json.line().open('{').field("label", label).field("column", "path");
    if (parent != no_parent) json.field("parent", parent);
    json.close('}');
  };

  json.line().key("nodes").open('[');
  for (const Region& region : profile.regions) write_node(region.name, region.parent);
  // Hatchet cannot open a file without rows.
  if (profile.regions.empty()) write_node("(no regions)", no_parent);
  json.close(']').line().key("data").open('[');
  if (profile.regions.empty()) {
    for (const int rank : profile.ranks) write_row(0, {}, {rank});
  }
  for (std::size_t i = 0; i < profile.regions.size(); ++i) {
    for (const RankTime& row : profile.regions[i].per_rank) write_row(i, profile.regions[i], row);
  }
  json.close(']').close('}');
  out += '\n';
  return out;
}

}  // namespace ranklap::detail
