// Writes a Profile as in docs/profile-format.md, one region to a line so that grep and diff work.
// The lists of fields do most of it. The parts here have another shape in JSON than in memory.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ranklap/output/fields_json.hpp>
#include <ranklap/profile/profile.hpp>

namespace ranklap::detail {

inline constexpr std::string_view profile_format = "ranklap-profile";
inline constexpr int profile_format_version = 1;

// Returns a text such as "8:7f01 20:5a10".
template <class Pairs>
std::string address_pairs_text(const Pairs& pairs) {
  std::string text;
  for (const auto& [place, value] : pairs) {
    append(text, {text.empty() ? "" : " ", hexadecimal(static_cast<Address>(place)), ":",
                  hexadecimal(value)});
  }
  return text;
}

inline void write_value(JsonWriter& json, const std::vector<std::pair<Address, Address>>& pairs,
                        const JsonField& /*field*/) {
  json.value(address_pairs_text(pairs));
}

inline void write_value(JsonWriter& json, const std::map<int, Address>& pairs,
                        const JsonField& /*field*/) {
  json.value(address_pairs_text(pairs));
}

inline void write_value(JsonWriter& json, const Samples& samples, const JsonField& /*field*/) {
  json.open('{');
  for (std::size_t i = 0; i < samples.size();) {
    const std::uint64_t file = samples[i].address.file;
    json.key(hexadecimal(file)).open('[');
    for (; i < samples.size() && samples[i].address.file == file; ++i) {
      write_members(json.open('[').value(hexadecimal(samples[i].address.offset)), samples[i]);
      json.close(']');
    }
    json.close(']');
  }
  json.close('}');
}

inline void write_value(JsonWriter& json, const std::vector<CodeFile>& files,
                        const JsonField& /*field*/) {
  json.open('{');
  for (const CodeFile& file : files) write_field(json.line(), hexadecimal(file.id), file);
  json.close('}');
}

inline void write_region(JsonWriter& json, const Region& region) {
  write_members(json.line().open('{'), region);
  if (!region.other_name.empty())
    json.field("short_name", region.short_name()).field("full_name", region.full_name());
  if (region.outside_mpi_ns) {
    write_members(json.key("outside_mpi_ns").open('{'), *region.outside_mpi_ns);
    std::vector<RankValue> rows;
    rows.reserve(region.per_rank.size());
    for (const RankTime& row : region.per_rank)
      rows.emplace_back(row.rank, row.inclusive_ns - row.mpi_ns);
    if (!rows.empty()) write_field(json, "per_rank", rows);
    json.close('}');
  }
  json.key("call_ns").open('{').field("min", region.call_min_ns).field("max", region.call_max_ns);
  json.key("sum").whole(region.call_sum_ns).close('}').close('}');
}

inline std::string profile_json(const Profile& profile) {
  std::string out;
  // A text that grows by doubling needs three times its size for a moment.
  std::size_t size = 4096;
  for (const Region& region : profile.regions) size += 500 + region.name.size();
  out.reserve(size);
  JsonWriter json{out};
  json.open('{').field("format", profile_format).field("version", profile_format_version);
  write_members(json, profile);
  json.line().key("regions").open('[');
  for (const Region& region : profile.regions) write_region(json, region);
  json.close(']').close('}');
  out += '\n';
  return out;
}

}  // namespace ranklap::detail
