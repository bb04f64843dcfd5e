// Writes as JSON the values of profile/spread.hpp, which every part of a profile is made of.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include <ranklap/output/json_writer.hpp>
#include <ranklap/profile/spread.hpp>

namespace ranklap::detail {

inline void write_field(JsonWriter& json, std::string_view name, const Count& count) {
  json.key(name).open('{');
  json.field("min", count.min).field("max", count.max).field("sum", count.sum).close('}');
}

inline void write_members(JsonWriter& json, const Spread& spread) {
  json.field("min", spread.min).field("max", spread.max).key("sum").whole(spread.sum);
  json.field("min_rank", spread.min_rank).field("max_rank", spread.max_rank);
}

inline void write_field(JsonWriter& json, std::string_view name, const Spread& spread) {
  write_members(json.key(name).open('{'), spread);
  json.close('}');
}

inline void write_field(JsonWriter& json, std::string_view name,
                        const std::map<std::string, Measure>& measures) {
  json.key(name).open('{');
  for (const auto& [key, measure] : measures) {
    json.key(key).open('{').field("unit", measure.unit).field("rule", name_of(measure.rule));
    if (measure.has_rate) json.field("has_rate", true);
    json.field("rank_count", measure.rank_count);
    write_members(json, measure.value);
    if (!measure.per_rank.empty()) {
      json.key("per_rank").open('[');
      for (const auto& [rank, value] : measure.per_rank) {
        json.open('[').value(rank).value(value).close(']');
      }
      json.close(']');
    }
    json.close('}');
  }
  json.close('}');
}

}  // namespace ranklap::detail
