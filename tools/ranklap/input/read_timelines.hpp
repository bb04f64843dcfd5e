// Checks the timelines that ranks have written, and works out which of them go on one time axis.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ranklap/output/json_writer.hpp>

#include "failure.hpp"
#include "input/inputs.hpp"
#include "input/json_input.hpp"
#include "terminal.hpp"
#include "text.hpp"

namespace ranklap::command {

inline constexpr int timeline_format_version = 1;

// The depth of this recursion is limited by max_json_nesting.
inline void copy_json(detail::JsonWriter& json, const JsonValue& value) {
  switch (value.type) {
    case JsonValue::Type::null:
      json.raw("null");
      break;
    case JsonValue::Type::boolean:
      json.value(value.boolean());
      break;
    case JsonValue::Type::integer:
      json.value(value.whole);
      break;
    case JsonValue::Type::real:
      json.raw(value.characters);
      break;
    case JsonValue::Type::text:
      json.value(value.characters);
      break;
    case JsonValue::Type::array:
      json.open('[');
      for (const JsonValue& element : value.elements()) copy_json(json, element);
      json.close(']');
      break;
    case JsonValue::Type::object:
      json.open('{');
      for (const JsonValue& member : value.members()) copy_json(json.key(member.key), member);
      json.close('}');
      break;
  }
}

// What is known of one file, apart from its events.
struct TimelinePart {
  std::string path;
  std::string name;
  std::string run_id;
  std::string trace_id;
  std::int64_t origin_unix_ns = -1;
  std::uint64_t dropped_events = 0;
  std::set<int> ranks;
  std::set<int> missing_ranks;
  std::string other_data;  // as JSON
};

inline int timeline_rank_from(const JsonValue& value) {
  return static_cast<int>(value.integer(0, INT32_MAX));
}

inline void read_other_data(const JsonValue& data, TimelinePart& part) {
  if (data.find("origin_unix_ns") == nullptr) return;
  if (const JsonValue* version = data.find("version");
      version != nullptr && version->real() > timeline_format_version) {
    throw BadFile{"is a timeline of a newer format; use a newer ranklap"};
  }
  part.origin_unix_ns = data.at("origin_unix_ns").integer(0, INT64_MAX);
  if (const JsonValue* name = data.find("name")) part.name = name->text();
  if (const JsonValue* id = data.find("run_id")) part.run_id = id->text();
  if (const JsonValue* id = data.find("trace_id")) part.trace_id = id->text();
  if (const JsonValue* dropped = data.find("dropped_events")) {
    part.dropped_events = static_cast<std::uint64_t>(dropped->integer(0, INT64_MAX));
  }
  if (const JsonValue* missing = data.find("missing_ranks")) {
    for (const JsonValue& rank : missing->elements())
      part.missing_ranks.insert(timeline_rank_from(rank));
  }
  detail::JsonWriter json{part.other_data};
  copy_json(json, data);
}

// Reads a file through once, so that a damaged one is left out before any of it is copied.
inline TimelinePart scan_timeline(const std::string& path) {
  TimelinePart part;
  part.path = path;
  const auto wanted = [](std::string_view key) {
    if (key == "traceEvents") return Take::each_element;
    return key == "otherData" ? Take::whole : Take::nothing;
  };
  read_json_file(path, wanted, [&](const JsonValue& subtree) {
    if (subtree.key == "otherData") return read_other_data(subtree, part);
    part.ranks.insert(timeline_rank_from(subtree.at("pid")));
    const JsonValue* time = subtree.find("ts");
    if (time != nullptr && std::fabs(time->real()) > 1e15) time->reject("is out of range");
  });
  if (part.origin_unix_ns < 0) {
    throw BadFile{R"(is not a timeline from ranklap: it has no "origin_unix_ns" to align it by)"};
  }
  return part;
}

struct Timelines {
  // Each set has a rank at most once. There are several if ranks have recorded several traces.
  std::vector<std::vector<TimelinePart>> sets;
  Notes notes;
};

// Puts each part into the first set that lacks its ranks.
inline std::vector<std::vector<TimelinePart>> split_into_sets(std::vector<TimelinePart> parts) {
  std::vector<std::vector<TimelinePart>> sets;
  std::vector<std::map<int, std::size_t>> holders;  // for each set, the part that has each rank
  for (TimelinePart& part : parts) {
    const auto fits = [&](std::size_t set) {
      for (const int rank : part.ranks) {
        const auto holder = holders[set].find(rank);
        if (holder == holders[set].end()) continue;
        const TimelinePart& other = sets[set][holder->second];
        if (other.run_id == part.run_id && other.trace_id != part.trace_id) return false;
        throw Failure{
            concat({printable(other.path), " and ", printable(part.path),
                    " both hold the timeline of rank ", rank, ". Leave one of them out."})};
      }
      return true;
    };
    std::size_t set = 0;
    while (set < sets.size() && !fits(set)) ++set;
    sets.resize(std::max(sets.size(), set + 1));
    holders.resize(sets.size());
    for (const int rank : part.ranks) holders[set][rank] = sets[set].size();
    sets[set].push_back(std::move(part));
  }
  return sets;
}

// Takes all components, unless `only_name` picks one, and the latest launch in each folder, unless
// `launch` picks one.
inline Timelines read_timelines(Inputs& inputs, const std::string& only_name,
                                const std::string& launch) {
  ProgressBar progress{"Checking", inputs.timelines().size(), 2};
  std::vector<TimelinePart> parts;
  std::vector<InputFile> files;  // one for each part
  for (const InputFile* source : inputs.timelines()) {
    try {
      TimelinePart part = scan_timeline(source->path());
      if (only_name.empty() || part.name == only_name) {
        // One time axis holds one launch, whatever its components, so the name is left out.
        FileIdentity identity{source->identity->folder, "", part.run_id, {}, {}};
        if (part.ranks.size() > 1) identity.ranks.assign(part.ranks.begin(), part.ranks.end());
        files.push_back({source->file, std::make_shared<const FileIdentity>(std::move(identity)),
                         part.origin_unix_ns, 0, part.ranks.empty() ? 0 : *part.ranks.begin()});
        parts.push_back(std::move(part));
      }
    } catch (const BadFile& bad) {
      inputs.leave_out(*source, bad.what());
    }
    progress.advance();
  }
  if (parts.empty()) {
    inputs.fail_none_found(only_name.empty() ? "usable timeline"
                                             : "usable timeline of " + in_quotes(only_name));
  }
  InputFiles all;
  for (const InputFile& file : files) all.push_back(&file);
  LatestLaunches chosen = latest_launches(launch.empty() ? all : files_of_launch(all, launch));
  std::sort(chosen.files.begin(), chosen.files.end());
  std::vector<TimelinePart> kept;
  for (const InputFile* file : chosen.files)
    kept.push_back(std::move(parts[static_cast<std::size_t>(file - files.data())]));
  Timelines timelines{split_into_sets(std::move(kept)), {}};
  for (const std::string& note : chosen.notes) timelines.notes.push_back({"skipped", 1, note});
  return timelines;
}

}  // namespace ranklap::command
