// Converts JSON values to the parts of a Profile. Each function throws a BadFile for a bad value.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ranklap/profile/loop_series.hpp>
#include <ranklap/profile/profile.hpp>

#include "input/add_spreads.hpp"
#include "input/json_input.hpp"
#include "input/read_profile.hpp"
#include "text.hpp"

namespace ranklap::command {

using Json = JsonValue;

// This stands for a rank that the file leaves out, until its list of ranks is known.
inline constexpr int unknown_rank = -1;

inline int rank_from(const Json& json) { return static_cast<int>(json.integer(0, highest_rank)); }
inline int count_of_ranks(const Json& json) {
  return static_cast<int>(json.integer(1, highest_rank + 1));
}
inline std::int64_t amount_from(const Json& json) { return json.integer(0, max_amount); }
inline std::int64_t index_from(const Json& json) { return json.integer(INT64_MIN, INT64_MAX); }
inline std::uint64_t calls_from(const Json& json) {
  return static_cast<std::uint64_t>(json.integer(0, INT64_MAX));
}
inline std::string text_from(const Json& json) { return json.text(); }
inline bool boolean_from(const Json& json) { return json.boolean(); }

template <class Value, class Read>
void read_if_present(const Json& object, std::string_view key, Value& value, Read read) {
  if (const Json* member = object.find(key)) value = read(*member);
}

template <class Read>
auto list_from(const Json& json, Read read) {
  std::vector<decltype(read(json))> list;
  for (const Json& element : json.elements()) list.push_back(read(element));
  return list;
}

template <class Read>
auto map_from(const Json& json, Read read) {
  std::map<std::string, decltype(read(json))> map;
  for (const Json& member : json.members()) map[member.key] = read(member);
  return map;
}

// Reads a list and sorts it by `key`. No key may occur twice.
template <class Read, class Key>
auto sorted_list_from(const Json& json, Read read, Key key) {
  auto list = list_from(json, read);
  const auto less = [&](const auto& a, const auto& b) { return key(a) < key(b); };
  if (!std::is_sorted(list.begin(), list.end(), less)) std::sort(list.begin(), list.end(), less);
  for (std::size_t i = 1; i < list.size(); ++i) {
    if (!less(list[i - 1], list[i])) json.reject("has the same entry twice");
  }
  return list;
}

template <std::size_t size>
std::array<const Json*, size> tuple_from(const Json& json) {
  std::array<const Json*, size> tuple{};
  std::size_t count = 0;
  for (const Json& element : json.elements()) {
    if (count < size) tuple[count++] = &element;
  }
  if (count < size) json.reject(concat({"must hold ", std::to_string(size), " numbers"}));
  return tuple;
}

inline std::vector<int> ranks_from(const Json& json) {
  return sorted_list_from(json, rank_from, [](int rank) { return rank; });
}

inline double sum_from(const Json& json) {
  if (json.real() < 0 || json.real() > 1e30) json.reject("must be a number from 0 to 1e30");
  return json.real();
}

inline Count count_from(const Json& json) {
  const Count count{calls_from(json.at("min")), calls_from(json.at("max")),
                    calls_from(json.at("sum"))};
  if (count.min > count.max) json.reject("has a min above its max");
  return count;
}

inline Spread spread_from(const Json& json) {
  const Spread spread{amount_from(json.at("min")), amount_from(json.at("max")),
                      sum_from(json.at("sum")), rank_from(json.at("min_rank")),
                      rank_from(json.at("max_rank"))};
  if (spread.min > spread.max) json.reject("has a min above its max");
  return spread;
}

inline Rule rule_from(const Json& json) {
  for (const Rule rule : {Rule::sum, Rule::max}) {
    if (json.text() == detail::name_of(rule)) return rule;
  }
  json.reject(R"(must be "sum" or "max")");
}

inline std::vector<std::pair<int, std::int64_t>> rank_values_from(const Json& json) {
  const auto row_from = [](const Json& row) {
    const auto [rank, value] = tuple_from<2>(row);
    return std::pair{rank_from(*rank), amount_from(*value)};
  };
  return sorted_list_from(json, row_from, [](const auto& row) { return row.first; });
}

inline Measure measure_from(const Json& json, Rule default_rule) {
  Measure measure{json.at("unit").text(),
                  count_of_ranks(json.at("rank_count")),
                  spread_from(json),
                  {},
                  default_rule};
  read_if_present(json, "rule", measure.rule, rule_from);
  read_if_present(json, "per_rank", measure.per_rank, rank_values_from);
  read_if_present(json, "has_rate", measure.has_rate, boolean_from);
  return measure;
}

// The rule is optional. Without one, a region's counter adds up and a rank's measure does not.
inline Measure counter_from(const Json& json) { return measure_from(json, Rule::sum); }
inline Measure rank_measure_from(const Json& json) { return measure_from(json, Rule::max); }

inline RankTime rank_time_from(const Json& json) {
  const auto [rank, calls, inclusive, self] = tuple_from<4>(json);
  return {rank_from(*rank), calls_from(*calls), amount_from(*inclusive), amount_from(*self)};
}

// A kind that only a later release knows is read as an ordinary region.
inline RegionKind kind_from(const Json& json) {
  const auto& names = detail::region_kind_names;
  const auto* const found = std::find(names.begin(), names.end(), json.text());
  return found == names.end() ? RegionKind::region : static_cast<RegionKind>(found - names.begin());
}

// A region that someone has renamed in the file has only its new name.
inline void read_other_name(const Json& json, Region& region) {
  std::string short_name;
  std::string full_name;
  read_if_present(json, "short_name", short_name, text_from);
  read_if_present(json, "full_name", full_name, text_from);
  if (short_name == full_name) return;
  if (region.name == short_name) region.other_name = full_name;
  if (region.name == full_name) region.other_name = short_name;
  region.shows_full_name = region.name == full_name && !short_name.empty();
}

// A rank that the list leaves out made no MPI calls in the region.
inline void read_time_outside_mpi(const Json& json, Region& region) {
  region.outside_mpi_ns = spread_from(json);
  const Json* list = json.find("per_rank");
  if (list == nullptr) return;
  auto row = region.per_rank.begin();
  for (const auto& [rank, outside] : rank_values_from(*list)) {
    while (row != region.per_rank.end() && row->rank < rank) ++row;
    if (row != region.per_rank.end() && row->rank == rank)
      row->mpi_ns = std::max<Nanoseconds>(row->inclusive_ns - outside, 0);
  }
}

inline Region region_from(const Json& json, int index) {
  Region region;
  region.name = json.at("name").text();
  read_other_name(json, region);
  if (const Json* parent = json.find("parent")) {
    if (parent->real() >= index) parent->reject("must be an earlier region: parents come first");
    region.parent = static_cast<int>(parent->integer(0, index - 1));
  }
  region.rank_count = count_of_ranks(json.at("rank_count"));
  region.calls = count_from(json.at("calls"));
  region.inclusive_ns = spread_from(json.at("inclusive_ns"));
  region.self_ns = spread_from(json.at("self_ns"));
  region.first_rank = unknown_rank;
  region.first_visit = index;
  read_if_present(json, "kind", region.kind, kind_from);
  read_if_present(json, "open", region.open, boolean_from);
  read_if_present(json, "estimated", region.estimated, boolean_from);
  read_if_present(json, "error_ns", region.error_ns, amount_from);
  read_if_present(json, "first_rank", region.first_rank, rank_from);
  read_if_present(json, "first_visit", region.first_visit, rank_from);
  if (const Json* call = json.find("call_ns")) {
    region.call_min_ns = amount_from(call->at("min"));
    region.call_max_ns = amount_from(call->at("max"));
    region.call_sum_ns = sum_from(call->at("sum"));
  } else {
    region.call_max_ns = region.inclusive_ns.max;
    region.call_sum_ns = region.inclusive_ns.sum;
  }
  if (const Json* counters = json.find("counters"))
    region.counters = map_from(*counters, counter_from);
  if (const Json* rows = json.find("per_rank")) {
    region.per_rank =
        sorted_list_from(*rows, rank_time_from, [](const RankTime& row) { return row.rank; });
  }
  if (const Json* outside = json.find("outside_mpi_ns")) read_time_outside_mpi(*outside, region);
  return region;
}

inline Problem problem_from(const Json& json) {
  Problem problem{json.at("kind").text(), calls_from(json.at("count")), json.at("message").text(),
                  unknown_rank};
  read_if_present(json, "rank", problem.rank, rank_from);
  return problem;
}

inline Frame frame_from(const Json& json) {
  Frame frame{json.at("name").text(), amount_from(json.at("open_ns")), {}};
  read_if_present(json, "detail", frame.detail, text_from);
  read_if_present(json, "full_name", frame.full_name, text_from);
  return frame;
}

inline Stack stack_from(const Json& json) {
  Stack stack{rank_from(json.at("rank")), {}, 0, list_from(json.at("frames"), frame_from)};
  read_if_present(json, "host", stack.host, text_from);
  read_if_present(json, "thread", stack.thread, rank_from);
  return stack;
}

inline LoopBlock block_from(const Json& json) {
  LoopBlock block;
  block.first_index = index_from(json.at("first_index"));
  block.last_index = index_from(json.at("last_index"));
  block.rank_count = count_of_ranks(json.at("rank_count"));
  block.iterations = count_from(json.at("iterations"));
  block.time_ns = spread_from(json.at("time_ns"));
  detail::set_iteration_time(block);
  read_if_present(json, "iteration_ns", block.iteration_ns, spread_from);
  read_if_present(json, "start_ns", block.start_ns, amount_from);
  return block;
}

inline detail::Series series_from(const Json& json) {
  std::uint64_t next = 0;
  return list_from(json, [&](const Json& element) {
    LoopBlock block = block_from(element);
    block.number = next;
    read_if_present(element, "number", block.number, calls_from);
    if (block.number < next) element.reject("must have a higher number than the block before it");
    next = block.number + 1;
    return block;
  });
}

inline Loop loop_from(const Json& json) {
  Loop loop;
  loop.name = json.at("name").text();
  loop.rank_count = count_of_ranks(json.at("rank_count"));
  loop.iterations = count_from(json.at("iterations"));
  loop.before_ns = spread_from(json.at("before_ns"));
  loop.time_ns = spread_from(json.at("time_ns"));
  read_if_present(json, "blocks", loop.blocks, series_from);
  if (const Json* coarser = json.find("coarser")) loop.coarser = list_from(*coarser, series_from);
  if (const Json* unit = json.find("block_unit")) loop.blocks_by_time = unit->text() == "ns";
  if (const Json* size = json.find("block_size")) {
    loop.block_size = size->integer(detail::unmergeable_series, max_amount);
  } else if (!loop.blocks.empty()) {
    loop.block_size =
        static_cast<std::int64_t>(std::max<std::uint64_t>(loop.blocks.front().iterations.max, 1));
  }
  return loop;
}

// Someone who edits a profile may well write a number without its quotes.
inline std::string metadata_from(const Json& json) {
  if (json.type == Json::Type::integer) return std::to_string(json.whole);
  if (json.type == Json::Type::boolean) return json.boolean() ? "true" : "false";
  return json.type == Json::Type::real ? json.characters : json.text();
}

}  // namespace ranklap::command
