// Reads the parts of a profile that need more than their lists of fields: a shape of their own in
// JSON, a check between fields, or a default. Each overload comes before the parts that hold it.
#pragma once

#include <algorithm>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ranklap/profile/loop_series.hpp>
#include <ranklap/profile/merge_samples.hpp>
#include <ranklap/profile/profile.hpp>

#include "input/core_lists.hpp"
#include "input/read_fields.hpp"
#include "text.hpp"

namespace ranklap::command {

using detail::Address;
using Json = JsonValue;

// Stands for a rank that the file leaves out, until its list of ranks is known.
inline constexpr int unknown_rank = -1;

inline void read_value(const Json& json, Count& count, const JsonField& /*field*/) {
  read_fields(json, count);
  if (count.min > count.max) json.reject("has a min above its max");
}

inline void read_value(const Json& json, Spread& spread, const JsonField& /*field*/) {
  read_fields(json, spread);
  if (spread.min > spread.max) json.reject("has a min above its max");
}

// Without a rule, a region's counter adds up and a rank's measure does not.
inline void read_value(const Json& json, Measure& measure, const JsonField& field) {
  measure.rule = std::string_view{field.name} == "measures" ? Rule::max : Rule::sum;
  read_fields(json, measure);
  const Json* const rule = json.find("rule");
  if (rule != nullptr && rule->text() != detail::name_of(measure.rule))
    rule->reject(R"(must be "sum" or "max")");
}

// Someone who edits the metadata may well write a number without its quotes.
inline void read_value(const Json& json, std::map<std::string, std::string>& metadata,
                       const JsonField& /*field*/) {
  for (const Json& member : json.members()) {
    std::string& text = metadata[member.key];
    if (member.type == Json::Type::integer) {
      text = std::to_string(member.whole);
    } else if (member.type == Json::Type::boolean) {
      text = member.boolean() ? "true" : "false";
    } else {
      text = member.type == Json::Type::real ? member.characters : member.text();
    }
  }
}

inline void read_value(const Json& json, std::vector<Problem>& problems,
                       const JsonField& /*field*/) {
  for (const Json& element : json.elements())
    read_fields(element, problems.emplace_back(Problem{{}, 0, {}, unknown_rank}));
  std::stable_sort(problems.begin(), problems.end(), detail::KeyLess{});
}

inline void read_value(const Json& json, std::vector<Placement>& placements,
                       const JsonField& /*field*/) {
  std::vector<Placement> listed;
  std::vector<int> ranks;
  for (const Json& element : json.elements()) {
    Placement placement = value_from<Placement>(element);
    placement.cores = detail::ranges_text(parse_cores(placement.cores));
    if (placement.cores.empty()) {
      element.at("cores").reject(
          concat({"must list cores below ", detail::max_cores, R"(, such as "0-3,8")"}));
    }
    ranks.insert(ranks.end(), placement.ranks.begin(), placement.ranks.end());
    if (!placement.ranks.empty()) listed.push_back(std::move(placement));
  }
  std::sort(ranks.begin(), ranks.end());
  if (std::adjacent_find(ranks.begin(), ranks.end()) != ranks.end())
    json.reject("has the same rank twice");
  std::sort(listed.begin(), listed.end(), detail::KeyLess{});
  for (const Placement& placement : listed) detail::combine(placements, {placement});
}

inline std::uint64_t file_id_in_key(const Json& member) {
  const std::optional<std::uint64_t> id = parse_hex(member.key);
  if (!id) member.reject("must have a hexadecimal number as key");
  return *id;
}

inline void read_value(const Json& json, Samples& samples, const JsonField& /*field*/) {
  for (const Json& of_file : json.members()) {
    const std::uint64_t file = file_id_in_key(of_file);
    for (const Json& row : of_file.elements()) {
      read_row(row, samples.emplace_back(), 1);
      samples.back().address = {file, value_from<Address>(*row.elements().begin(), {"", as::hex})};
    }
  }
  detail::sort_samples(samples);
}

inline void read_value(const Json& json, std::vector<CodeFile>& files, const JsonField& /*field*/) {
  for (const Json& member : json.members())
    read_fields(member, files.emplace_back(CodeFile{file_id_in_key(member), {}}));
  std::stable_sort(files.begin(), files.end(), detail::KeyLess{});
}

// Reads a text such as "8:7f01 20:5a10", in which the first number of each pair rises.
inline void read_value(const Json& json, std::vector<std::pair<Address, Address>>& pairs,
                       const JsonField& /*field*/) {
  for (const std::string_view pair : detail::split(json.text(), ' ')) {
    if (pair.empty()) continue;
    const std::size_t colon = pair.find(':');
    const std::optional<Address> place = parse_hex(pair.substr(0, colon));
    const std::optional<Address> word = parse_hex(pair.substr(colon + 1));
    if (colon == std::string_view::npos || !place || !word)
      json.reject("must be pairs of hexadecimal numbers, such as 8:7f01");
    if (!pairs.empty() && *place <= pairs.back().first) json.reject("must be in rising order");
    pairs.emplace_back(*place, *word);
  }
}

inline void read_value(const Json& json, std::map<int, Address>& addresses,
                       const JsonField& /*field*/) {
  for (const auto& [number, address] : value_from<std::vector<std::pair<Address, Address>>>(json)) {
    if (number <= INT_MAX) addresses[static_cast<int>(number)] = address;
  }
}

inline void read_value(const Json& json, std::vector<SteppedRange>& ranges,
                       const JsonField& /*field*/) {
  for (const Json& element : json.elements()) {
    const auto range = value_from<SteppedRange>(element);
    if (range.last < range.first || (!ranges.empty() && range.first <= ranges.back().last))
      element.reject("must be in rising order");
    ranges.push_back(range);
  }
}

inline void read_value(const Json& json, MpiActivity& mpi, const JsonField& /*field*/) {
  read_fields(json, mpi);
  const auto check = [&](const Json& list, const std::vector<MpiOperation>& operations) {
    auto operation = operations.begin();
    for (const Json& element : list.elements()) {
      if (operation->kind != MpiOperation::Kind::other &&
          operation->communicator >= mpi.communicators.size())
        element.at("communicator").reject("must be the index of a communicator");
      ++operation;
    }
  };
  check(json.at("requests"), mpi.requests);
  if (const Json* const matched = json.find("matched")) check(*matched, mpi.matched);
  if (mpi.is_moving) return;
  auto call = mpi.calls.begin();
  for (const Json& element : json.at("calls").elements())
    check(element.at("operations"), call++->operations);
}

inline void read_value(const Json& json, detail::Series& series, const JsonField& /*field*/) {
  for (const Json& element : json.elements()) {
    const std::uint64_t least = series.empty() ? 0 : series.back().number + 1;
    LoopBlock& block = series.emplace_back();
    block.number = least;
    read_fields(element, block);
    if (block.number < least) element.reject("must have a higher number than the block before it");
    if (element.find("iteration_ns") == nullptr) detail::set_iteration_time(block);
  }
}

inline void read_value(const Json& json, Loop& loop, const JsonField& /*field*/) {
  const Json* const size = json.find("block_size");
  if (size != nullptr) size->integer(detail::unmergeable_series, max_amount);
  read_fields(json, loop);
  if (size == nullptr && !loop.blocks.empty()) {
    loop.block_size =
        static_cast<std::int64_t>(std::max<std::uint64_t>(loop.blocks.front().iterations.max, 1));
  }
}

// A region that someone has renamed in the file has only its new name.
inline void read_other_name(const Json& json, Region& region) {
  const auto text = [&](std::string_view key) {
    const Json* const member = json.find(key);
    return member == nullptr ? std::string_view{} : std::string_view{member->text()};
  };
  const std::string_view short_name = text("short_name");
  const std::string_view full_name = text("full_name");
  if (short_name == full_name) return;
  if (region.name == short_name) region.other_name = full_name;
  if (region.name == full_name) region.other_name = short_name;
  region.shows_full_name = region.name == full_name && !short_name.empty();
}

// A rank that the list leaves out made no MPI calls in the region.
inline void read_time_outside_mpi(const Json& json, Region& region) {
  region.outside_mpi_ns = value_from<Spread>(json);
  const Json* list = json.find("per_rank");
  if (list == nullptr) return;
  auto row = region.per_rank.begin();
  for (const auto& [rank, outside] : value_from<std::vector<RankValue>>(*list)) {
    while (row != region.per_rank.end() && row->rank < rank) ++row;
    if (row != region.per_rank.end() && row->rank == rank)
      row->mpi_ns = std::max<Nanoseconds>(row->inclusive_ns - outside, 0);
  }
}

inline Region region_from(const Json& json, int index) {
  if (const Json* parent = json.find("parent"); parent != nullptr && parent->real() >= index)
    parent->reject("must be an earlier region: parents come first");
  Region region;
  region.first_rank = unknown_rank;
  region.first_visit = index;
  read_fields(json, region);
  read_other_name(json, region);
  if (const Json* outside = json.find("outside_mpi_ns")) read_time_outside_mpi(*outside, region);
  if (const Json* call = json.find("call_ns")) {
    region.call_min_ns = value_from<Nanoseconds>(call->at("min"));
    region.call_max_ns = value_from<Nanoseconds>(call->at("max"));
    region.call_sum_ns = value_from<double>(call->at("sum"));
  } else {
    region.call_max_ns = region.inclusive_ns.max;
    region.call_sum_ns = region.inclusive_ns.sum;
  }
  return region;
}

}  // namespace ranklap::command
