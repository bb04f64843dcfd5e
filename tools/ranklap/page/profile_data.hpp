// Writes a profile as the `ProfileData` of data.d.ts.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/output/notes.hpp>
#include <ranklap/output/thread_table.hpp>
#include <ranklap/output/unassigned_bytes.hpp>
#include <ranklap/profile/estimates.hpp>
#include <ranklap/profile/names.hpp>
#include <ranklap/profile/outside.hpp>

#include "findings/imbalance.hpp"
#include "input/component.hpp"
#include "input/view.hpp"
#include "page/common_data.hpp"
#include "page/functions_data.hpp"
#include "page/heat_data.hpp"
#include "page/metrics.hpp"

namespace ranklap::command {

inline void write_times(JsonWriter& json, const std::vector<Region>& regions, Spread Region::*times,
                        const std::vector<double>& errors, std::vector<bool> waiting) {
  json.open('{');
  write_list(json, "min", regions, [&](const Region& r) { return std::to_string((r.*times).min); });
  write_list(json, "mean", regions,
             [&](const Region& r) { return fixed((r.*times).sum / r.rank_count, 0); });
  write_list(json, "max", regions, [&](const Region& r) { return std::to_string((r.*times).max); });
  write_list(json, "quickest", regions,
             [&](const Region& r) { return std::to_string((r.*times).min_rank); });
  write_list(json, "slowest", regions,
             [&](const Region& r) { return std::to_string((r.*times).max_rank); });
  write_list(json, "error", errors, error_text);
  waiting.resize(regions.size());
  write_list(json, "waiting", waiting, boolean);
  json.close('}');
}

// The row for the time outside the regions is left in `profile`.
inline void write_listing(JsonWriter& json, Profile& profile, double outside_sum) {
  std::vector<bool> waits_inclusive = waiting_regions(profile, &Region::inclusive_ns);
  std::vector<bool> waits_self = waiting_regions(profile, &Region::self_ns);
  std::vector<Region>& regions = profile.regions;
  const bool has_outside = has_outside_row(profile, outside_sum);
  if (has_outside) {
    Region& outside = regions.emplace_back();
    outside.name = detail::outside_name;
    outside.rank_count = static_cast<int>(profile.ranks.size());
    const std::int64_t mean = detail::rounded(outside_sum / outside.rank_count);
    outside.inclusive_ns = outside.self_ns =
        profile.outside_ns.value_or(Spread{mean, mean, outside_sum});
  }
  write_region_metrics(json, profile);
  write_paths(json.line().key("regions").open('{'), regions);
  if (has_outside) json.field("outside", regions.size() - 1);
  std::vector<double> errors(regions.size());
  std::transform(regions.begin(), regions.end(), errors.begin(), detail::inclusive_error);
  write_times(json.key("inclusive"), regions, &Region::inclusive_ns, errors,
              std::move(waits_inclusive));
  write_times(json.key("self"), regions, &Region::self_ns, detail::self_errors(regions),
              std::move(waits_self));
  write_list(json, "calls", regions, [](const Region& r) { return std::to_string(r.calls.sum); });
  write_list(json, "ranks", regions, [](const Region& r) { return std::to_string(r.rank_count); });
  write_list(json, "open", regions, [](const Region& r) { return boolean(r.open); });
  json.close('}');
}

// The flat list is made as `report --flat` makes it, which uses the profile up.
inline void write_tree_and_flat_list(JsonWriter& json, Profile profile) {
  const double outside_sum = detail::outside_sum(profile);
  const std::size_t count = profile.regions.size();
  write_listing(json, profile, outside_sum);
  std::vector<Region> names(profile.regions.size());
  std::vector<double> self_times(names.size());
  for (std::size_t i = 0; i < names.size(); ++i) {
    detail::copy_names(names[i], profile.regions[i]);
    self_times[i] = profile.regions[i].self_ns.sum;
  }
  profile.regions.resize(count);
  const bool is_exact = flatten(profile);
  detail::choose_names(profile.regions);
  order_by_self_time(profile);
  write_listing(json.line().key("flat").open('{'), profile, outside_sum);
  write_flat_links(json, names, self_times, profile.regions, is_exact);
  json.close('}');
}

inline void write_hosts(JsonWriter& json, const Profile& profile) {
  // The host of the lowest rank comes first.
  std::multimap<int, const std::string*> in_order;
  for (const auto& [host, ranks] : profile.hosts) {
    if (!ranks.empty()) in_order.emplace(ranks.front(), &host);
  }
  json.line().key("hosts").open('[');
  for (const auto& [first, host] : in_order) {
    json.open('{').field("name", printable(*host));
    detail::write_field(json, "ranks", profile.hosts.at(*host));
    json.close('}');
  }
  json.close(']');
}

inline void write_block(JsonWriter& json, const LoopBlock& block) {
  const Spread& each = block.iteration_ns;
  json.line().open('{').field("first", block.first_index).field("last", block.last_index);
  json.field("iterations", block.iterations.max).field("slowest", each.max_rank);
  json.field("min", each.min).field("max", each.max);
  json.key("mean").raw(fixed(each.sum / block.rank_count, 0)).close('}');
}

inline void write_loop_series(JsonWriter& json, const std::vector<Loop>& loops) {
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

inline TextTable hosts_table(const Profile& profile) {
  constexpr std::size_t most_listed = 16;
  std::map<int, const std::string*> cores_of;
  for (const Placement& placement : profile.placement) {
    for (const int rank : placement.ranks) cores_of[rank] = &placement.cores;
  }
  TextTable table{"hosts", "Hosts", {"Host", "Ranks"}};
  if (!cores_of.empty()) table.headings.emplace_back("Each rank's allowed cores");
  for (const auto& [host, ranks] : profile.hosts) {
    table.rows.push_back({printable(host), detail::ranges_text(ranks, most_listed)});
    if (cores_of.empty()) continue;
    std::string& text = table.rows.back().emplace_back();
    for (std::size_t i = 0; i < std::min(ranks.size(), most_listed); ++i) {
      const auto cores = cores_of.find(ranks[i]);
      append(text, {i == 0 ? "" : " | ",
                    cores == cores_of.end() ? "unknown" : printable(*cores->second)});
    }
    if (ranks.size() > most_listed) text += " | ...";
  }
  return table;
}

inline TextTable metadata_table(const Profile& profile) {
  TextTable table{"metadata", "Metadata", {"Key", "Value"}};
  for (const auto& [key, value] : profile.metadata)
    table.rows.push_back({printable(key), detail::shown_metadata(profile, key)});
  if (!profile.reason.empty())
    table.rows.push_back({"saved because of", printable(profile.reason)});
  if (profile.region_cost_ns > 0)
    table.rows.push_back({"ranklap's own overhead", detail::overhead_text(profile)});
  return table;
}

// Returns the findings, with what the terminal says under its table.
inline std::vector<Finding> cards_of(const Profile& profile, const Explanation& explained) {
  std::vector<Finding> cards = explained.findings;
  if (const auto& efficiency = explained.efficiency)
    cards.insert(cards.begin(),
                 {"Parallel efficiency", detail::efficiency_text(*efficiency) + "."});
  if (const std::string note = detail::thread_note(profile); !note.empty())
    cards.push_back({"Threads", note});
  if (const std::string note = detail::note_on_bytes_in_no_region(profile); !note.empty())
    cards.push_back({"Bytes in no region", note});
  return cards;
}

inline void write_component(JsonWriter& json, Component component, Explanation explained,
                            const Notes& common_notes, Binaries& binaries) {
  const Profile& profile = component.profile;
  json.open('{').field("kind", "profile").field("name", detail::shown_name(profile.name));
  json.field("summary", detail::run_summary(profile));
  json.key("total").raw(fixed(profile.wall_ns.sum, 0));
  json.field("outsideHasExtremes", profile.outside_ns.has_value());
  Notes notes = problem_notes_of(profile);
  add_notes(notes, component.notes);
  write_functions(json, profile, binaries, notes);
  add_notes(notes, common_notes);
  point_to_heat_rows(profile, explained.findings);
  write_findings_and_problems(json, cards_of(profile, explained), notes);
  detail::write_field(json.line(), "ranks", profile.ranks);
  write_hosts(json, profile);
  write_heat(json, profile, explained.findings);
  write_loop_series(json, profile.loops);
  write_tables(json, {metrics_table(profile), hosts_table(profile), metadata_table(profile)});
  write_tree_and_flat_list(json, std::move(component.profile));
  json.close('}');
}

}  // namespace ranklap::command
