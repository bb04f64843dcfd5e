// A Profile as the "json-split" that Hatchet's GraphFrame.from_caliper reads.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>

#include <ranklap/base/text.hpp>
#include <ranklap/output/json_writer.hpp>
#include <ranklap/output/profile_json.hpp>
#include <ranklap/profile/profile.hpp>

namespace ranklap::detail {

inline void write_split_columns(JsonWriter& json) {
  constexpr std::array<std::string_view, 5> columns = {"path", "mpi.rank", "time", "time (inc)",
                                                       "calls"};
  json.key("columns").open('[');
  for (const std::string_view column : columns) json.value(column);
  json.close(']').line().key("column_metadata").open('[');
  for (const std::string_view column : columns) {
    json.open('{').field("is_value", column != "path").close('}');
  }
  json.close(']');
}

inline void write_seconds(JsonWriter& json, Nanoseconds ns) {
  json.raw(Numeral{static_cast<double>(ns) / 1e9, 9}.text());
}

inline void write_nodes_that_are(JsonWriter& json, std::string_view key, const Profile& profile,
                                 bool Region::*flag) {
  json.line().key(key).open('[');
  for (std::size_t i = 0; i < profile.regions.size(); ++i) {
    if (profile.regions[i].*flag) json.value(i);
  }
  json.close(']');
}

// Hatchet takes every other top-level key as metadata.
inline void write_split_metadata(JsonWriter& json, const Profile& profile) {
  json.line().field("ranklap.name", profile.name).field("ranklap.run_id", profile.run_id);
  write_seconds(json.key("ranklap.overhead_s"), profile.overhead_ns.max);
  write_field(json.line(), "ranklap.world_ranks", profile.ranks);
  write_field(json.line(), "ranklap.missing_ranks", profile.missing_ranks);
  json.line().key("ranklap.problems").open('[');
  for (const Problem& problem : profile.problems) json.value(problem.message);
  json.close(']');
  write_nodes_that_are(json, "ranklap.open_nodes", profile, &Region::open);
  write_nodes_that_are(json, "ranklap.estimated_nodes", profile, &Region::estimated);
  json.line().key("ranklap.estimated_errors").open('[');
  for (const Region& region : profile.regions) {
    if (region.estimated) write_seconds(json, region.error_ns);
  }
  json.close(']');
  for (const auto& [key, value] : profile.metadata) {
    const bool taken = key == "columns" || key == "column_metadata" || key == "nodes" ||
                       key == "data" || starts_with(key, "ranklap.");
    json.line().field(taken ? concat({"metadata.", key}) : key, value);
  }
}

// Needs the regions' per_rank rows. Hatchet fills in every rank from 0 up to the highest it sees,
// so here alone a rank is its place in the list of world ranks.
inline std::string profile_json_split(const Profile& profile) {
  std::string out;
  JsonWriter json{out};
  write_split_columns(json.open('{'));
  write_split_metadata(json, profile);
  const auto write_row = [&](std::size_t node, std::ptrdiff_t rank, const RankTime& row) {
    json.line().open('[').value(node).value(rank);
    write_seconds(json, row.self_ns);
    write_seconds(json, row.inclusive_ns);
    json.value(row.calls).close(']');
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
  if (profile.regions.empty()) write_row(0, 0, {});
  for (std::size_t i = 0; i < profile.regions.size(); ++i) {
    for (const RankTime& row : profile.regions[i].per_rank) {
      const auto place = std::lower_bound(profile.ranks.begin(), profile.ranks.end(), row.rank);
      write_row(i, place - profile.ranks.begin(), row);
    }
  }
  json.close(']').close('}');
  out += '\n';
  return out;
}

}  // namespace ranklap::detail
