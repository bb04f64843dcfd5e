// The "loops" of the JSON profile.
#pragma once

#include <vector>

#include <ranklap/output/spread_json.hpp>
#include <ranklap/profile/loops.hpp>

namespace ranklap::detail {

inline void write_loops(JsonWriter& json, const std::vector<Loop>& loops) {
  json.line().key("loops").open('[');
  for (const Loop& loop : loops) {
    json.line().open('{').field("name", loop.name).field("rank_count", loop.rank_count);
    write_field(json, "iterations", loop.iterations);
    write_field(json, "before_ns", loop.before_ns);
    write_field(json, "time_ns", loop.time_ns);
    json.key("blocks").open('[');
    for (const LoopBlock& block : loop.blocks) {
      json.line().open('{').field("first_index", block.first_index);
      json.field("last_index", block.last_index).field("rank_count", block.rank_count);
      write_field(json, "iterations", block.iterations);
      write_field(json, "time_ns", block.time_ns);
      json.close('}');
    }
    json.close(']').close('}');
  }
  json.close(']');
}

}  // namespace ranklap::detail
