// Writes the parts of data.d.ts that a profile, a diff and a scaling study have in common.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/output/fields_json.hpp>
#include <ranklap/output/sibling_names.hpp>

#include "findings/finding.hpp"
#include "notes.hpp"
#include "text.hpp"

namespace ranklap::command {

using detail::JsonWriter;

inline constexpr std::string_view slow_host_topic = "Slow host";

template <class List, class JsonOf>
void write_list(JsonWriter& json, std::string_view key, const List& list, JsonOf json_of) {
  json.line().key(key).open('[');
  for (const auto& entry : list) json.raw(json_of(entry));
  json.close(']');
}

inline std::string boolean(bool value) { return value ? "true" : "false"; }

inline std::string error_text(double ns) { return ns < 0 ? "null" : fixed(ns, 0); }

// Returns where a name's parts begin and end, of which every second one has some of the `places`.
// A few characters between two such parts go with them, since an ellipsis would be no shorter.
inline std::vector<std::size_t> part_borders(std::string_view name,
                                             const std::vector<std::size_t>& places) {
  constexpr std::size_t few = 2;
  std::vector<std::size_t> borders{0};
  for (const std::size_t place : places) {
    const auto [begin, end] = detail::word_around(name, place);
    if (borders.size() > 1 && begin <= borders.back() + few) {
      borders.back() = std::max(borders.back(), end);
    } else {
      borders.insert(borders.end(), {begin <= few ? 0 : begin, end});
    }
  }
  // A name that differs only at its start needs no parts, since a plain cut keeps that.
  if (borders.size() == 3 && borders[1] == 0) borders.resize(1);
  // Nor does one need all of its first word, if the first letter tells it from other siblings.
  if (borders.size() > 3 && places[0] == 0 && places[1] >= borders[2] && !detail::is_digit(name[0]))
    borders[2] = detail::first_code_point(name).size;
  borders.push_back(name.size());
  return borders;
}

inline void write_paths(JsonWriter& json, const std::vector<Region>& regions) {
  constexpr std::size_t fits_any_screen = 12;
  detail::SiblingNames siblings{regions};
  json.key("name").open('[');
  for (std::size_t i = 0; i < regions.size(); ++i) {
    const std::string name = detail::shown_name(regions[i].name);
    const std::vector<std::size_t> borders = part_borders(
        name, name.size() > fits_any_screen ? siblings.differences(i) : std::vector<std::size_t>{});
    json.open('[');
    for (std::size_t part = 1; part < borders.size(); ++part)
      json.value(name.substr(borders[part - 1], borders[part] - borders[part - 1]));
    json.close(']');
  }
  json.close(']');
  write_list(json, "parent", regions, [](const Region& r) { return std::to_string(r.parent); });
}

// A profile's time outside its regions is shown as one more root, after them all.
inline bool has_outside_row(const Profile& profile, double outside_sum) {
  return outside_sum > 0 && !profile.regions.empty();
}

inline void write_findings_and_problems(JsonWriter& json, const std::vector<Finding>& findings,
                                        const Notes& notes) {
  json.line().key("findings").open('[');
  for (const Finding& finding : findings) {
    json.open('{').field("topic", finding.topic).field("text", finding.text);
    json.field("region", finding.region)
        .field("self", finding.in_self)
        .field("metric", finding.metric)
        .field("hosts", finding.topic == slow_host_topic);
    json.key("rank").raw(finding.rank ? std::to_string(*finding.rank) : "null").close('}');
  }
  json.close(']').line().key("problems").open('[');
  for (const Problem& note : notes) json.value(note.message);
  json.close(']');
}

// Writes how the rows of a flat list stand for the regions of a tree, which have those self times.
inline void write_flat_links(JsonWriter& json, const std::vector<Region>& tree,
                             const std::vector<double>& self_times, const std::vector<Region>& flat,
                             bool is_exact) {
  std::map<std::string_view, int> by_name;
  for (std::size_t row = 0; row < flat.size(); ++row)
    by_name[flat[row].full_name()] = static_cast<int>(row);
  // Runs whose regions were matched by their short names may have other full names in the two.
  for (std::size_t row = 0; row < flat.size(); ++row)
    by_name.emplace(flat[row].short_name(), static_cast<int>(row));
  std::vector<int> rows(tree.size(), static_cast<int>(flat.size()));
  std::vector<int> regions(flat.size(), static_cast<int>(tree.size()));
  std::vector<double> most(flat.size(), -1);
  for (std::size_t i = 0; i < tree.size(); ++i) {
    auto found = by_name.find(tree[i].full_name());
    if (found == by_name.end()) found = by_name.find(tree[i].short_name());
    if (found == by_name.end()) continue;
    rows[i] = found->second;
    if (const auto row = static_cast<std::size_t>(rows[i]); self_times[i] > most[row]) {
      most[row] = self_times[i];
      regions[row] = static_cast<int>(i);
    }
  }
  detail::write_field(json.line(), "rowOf", rows);
  detail::write_field(json.line(), "regionOf", regions);
  json.field("note", is_exact
                         ? "Each row adds up the self times of one name, wherever it ran."
                         : "Each row adds up the self times of one name. Without each rank's own "
                           "times, a sum's min and max are only bounds; record with per_rank.");
}

struct TextTable {
  std::string id;
  std::string title;
  std::vector<std::string> headings;
  std::vector<std::vector<std::string>> rows{};
};

// A table with no rows is left out, unless it is the metadata.
inline void write_tables(JsonWriter& json, const std::vector<TextTable>& tables) {
  json.line().key("tables").open('[');
  for (const TextTable& table : tables) {
    if (table.rows.empty() && table.id != "metadata") continue;
    json.open('{').field("id", table.id).field("title", table.title);
    detail::write_field(json, "headings", table.headings);
    json.key("rows").open('[');
    for (const std::vector<std::string>& row : table.rows)
      detail::write_value(json.line(), row, {});
    json.close(']').close('}');
  }
  json.close(']');
}

}  // namespace ranklap::command
