// Writes a Profile as in docs/profile-format.md, one region to a line so that grep and diff work.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <ranklap/output/json_writer.hpp>
#include <ranklap/output/loops_json.hpp>
#include <ranklap/output/process_json.hpp>
#include <ranklap/output/samples_json.hpp>
#include <ranklap/output/spread_json.hpp>
#include <ranklap/profile/profile.hpp>

namespace ranklap::detail {

inline constexpr std::string_view profile_format = "ranklap-profile";
inline constexpr int profile_format_version = 1;

inline void write_field(JsonWriter& json, std::string_view name, const std::vector<int>& ranks) {
  json.key(name).open('[');
  for (const int rank : ranks) json.value(rank);
  json.close(']');
}

inline void write_placement(JsonWriter& json, const std::vector<Placement>& placements) {
  json.line().key("placement").open('[');
  for (const Placement& placement : placements) {
    json.open('{').field("cores", placement.cores).field("threads", placement.threads);
    write_field(json, "ranks", placement.ranks);
    json.close('}');
  }
  json.close(']');
}

inline void write_time_outside_mpi(JsonWriter& json, const Region& region) {
  if (!region.outside_mpi_ns) return;
  write_members(json.key("outside_mpi_ns").open('{'), *region.outside_mpi_ns);
  if (!region.per_rank.empty()) {
    json.key("per_rank").open('[');
    for (const RankTime& row : region.per_rank)
      json.open('[').value(row.rank).value(row.inclusive_ns - row.mpi_ns).close(']');
    json.close(']');
  }
  json.close('}');
}

inline void write_region(JsonWriter& json, const Region& region) {
  json.line().open('{').field("name", region.name);
  if (!region.other_name.empty())
    json.field("short_name", region.short_name()).field("full_name", region.full_name());
  json.key("parent").raw(region.parent == no_parent ? "null" : std::to_string(region.parent));
  json.field("kind", name_of(region.kind)).field("rank_count", region.rank_count);
  json.field("open", region.open).field("estimated", region.estimated);
  if (region.estimated) json.field("error_ns", region.error_ns);
  write_field(json, "calls", region.calls);
  write_field(json, "inclusive_ns", region.inclusive_ns);
  write_field(json, "self_ns", region.self_ns);
  write_time_outside_mpi(json, region);
  json.key("call_ns").open('{').field("min", region.call_min_ns).field("max", region.call_max_ns);
  json.key("sum").whole(region.call_sum_ns).close('}');
  json.field("first_rank", region.first_rank).field("first_visit", region.first_visit);
  if (!region.counters.empty()) write_field(json, "counters", region.counters);
  write_samples(json, "samples", region.samples);
  if (!region.per_rank.empty()) {
    json.key("per_rank").open('[');
    for (const RankTime& row : region.per_rank) {
      json.open('[').value(row.rank).value(row.calls).value(row.inclusive_ns).value(row.self_ns);
      json.close(']');
    }
    json.close(']');
  }
  json.close('}');
}

inline void write_stacks(JsonWriter& json, const std::vector<Stack>& stacks) {
  json.line().key("stacks").open('[');
  for (const Stack& stack : stacks) {
    json.line().open('{').field("rank", stack.rank).field("host", stack.host);
    json.field("thread", stack.thread).key("frames").open('[');
    for (const Frame& frame : stack.frames) {
      json.open('{').field("name", frame.name).field("open_ns", frame.open_ns);
      if (!frame.full_name.empty()) json.field("full_name", frame.full_name);
      if (!frame.detail.empty()) json.field("detail", frame.detail);
      json.close('}');
    }
    json.close(']').close('}');
  }
  json.close(']');
}

inline void write_metadata(JsonWriter& json, const Profile& profile) {
  json.line().key("metadata").open('{');
  for (const auto& [key, value] : profile.metadata) json.line().field(key, value);
  json.close('}').line().key("metadata_varies").open('{');
  for (const auto& [key, rank] : profile.metadata_varies) json.field(key, rank);
  json.close('}');
}

// `mpi` is the JSON of a save's member of that name, or is empty.
inline std::string profile_json_with(const Profile& profile, std::string_view mpi) {
  std::string out;
  // A text that grows by doubling needs three times its size for a moment.
  std::size_t size = 4096;
  for (const Region& region : profile.regions) size += 500 + region.name.size();
  out.reserve(size);
  JsonWriter json{out};
  json.open('{').field("format", profile_format).field("version", profile_format_version);
  json.field("name", profile.name).field("run_id", profile.run_id).field("flush", profile.flush);
  json.line().field("taken_unix_ns", profile.taken_unix_ns).field("world_size", profile.world_size);
  if (!profile.reason.empty()) json.field("reason", profile.reason);
  write_field(json.line(), "ranks", profile.ranks);
  write_field(json.line(), "missing_ranks", profile.missing_ranks);
  json.line().key("hosts").open('{');
  for (const auto& [host, ranks] : profile.hosts) write_field(json, host, ranks);
  json.close('}');
  if (!profile.placement.empty()) write_placement(json, profile.placement);
  write_field(json.line(), "wall_ns", profile.wall_ns);
  if (profile.outside_ns) write_field(json.line(), "outside_ns", *profile.outside_ns);
  write_field(json.line(), "overhead_ns", profile.overhead_ns);
  json.field("region_cost_ns", profile.region_cost_ns);
  write_metadata(json, profile);
  write_field(json.line(), "measures", profile.measures);
  json.line().key("problems").open('[');
  for (const Problem& problem : profile.problems) {
    json.line().open('{').field("kind", problem.kind).field("count", problem.count);
    json.field("message", problem.message).field("rank", problem.rank).close('}');
  }
  json.close(']');
  write_stacks(json, profile.stacks);
  write_loops(json, profile.loops);
  write_code(json, profile.code);
  if (profile.process) write_process(json, *profile.process);
  if (!mpi.empty()) json.line().key("mpi").raw(mpi);
  json.line().key("regions").open('[');
  for (const Region& region : profile.regions) write_region(json, region);
  json.close(']').close('}');
  out += '\n';
  return out;
}

inline std::string profile_json(const Profile& profile) { return profile_json_with(profile, {}); }

}  // namespace ranklap::detail
