// Writes the "loops" of the JSON profile.
#pragma once

#include <vector>

#include <ranklap/output/spread_json.hpp>
#include <ranklap/profile/loops.hpp>

namespace ranklap::detail {

inline void write_series(JsonWriter& json, const Series& series) {
  json.open('[');
  for (const LoopBlock& block : series) {
    json.line().open('{').field("number", block.number).field("first_index", block.first_index);
    json.field("last_index", block.last_index).field("rank_count", block.rank_count);
    json.field("start_ns", block.start_ns);
    write_field(json, "iterations", block.iterations);
    write_field(json, "time_ns", block.time_ns);
    write_field(json, "iteration_ns", block.iteration_ns);
    json.close('}');
  }
  json.close(']');
}

inline void write_loops(JsonWriter& json, const std::vector<Loop>& loops) {
  json.line().key("loops").open('[');
  for (const Loop& loop : loops) {
    json.line().open('{').field("name", loop.name).field("rank_count", loop.rank_count);
    write_field(json, "iterations", loop.iterations);
    write_field(json, "before_ns", loop.before_ns);
    write_field(json, "time_ns", loop.time_ns);
    if (loop.block_size != 0) {
      json.field("block_size", loop.block_size);
      json.key("block_unit").raw(loop.blocks_by_time ? R"("ns")" : R"("iterations")");
    }
    write_series(json.key("blocks"), loop.blocks);
    if (!loop.coarser.empty()) {
      json.line().key("coarser").open('[');
      for (const Series& series : loop.coarser) write_series(json, series);
      json.close(']');
    }
    json.close('}');
  }
  json.close(']');
}

}  // namespace ranklap::detail
