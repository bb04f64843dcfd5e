// Joins the timelines of single ranks into one, an event at a time, on one time axis.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ranklap/base/text.hpp>
#include <ranklap/base/utf8.hpp>
#include <ranklap/output/json_writer.hpp>
#include <ranklap/output/profile_json.hpp>

#include "input/inputs.hpp"
#include "input/json_input.hpp"
#include "output/result_file.hpp"
#include "output/terminal.hpp"
#include "text.hpp"

namespace ranklap::command {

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

class TimelineJoiner {
 public:
  // Reads every file through once, so that a damaged one is left out before any of it is copied.
  // All components go on one timeline, unless `only_name` picks one.
  TimelineJoiner(Inputs& inputs, const std::string& only_name) {
    ProgressBar progress{"Checking", inputs.timelines().size(), 2};
    for (const InputFile* source : inputs.timelines()) {
      try {
        Part part = scan(source->path());
        if (only_name.empty() || part.name == only_name) add(std::move(part));
      } catch (const BadFile& bad) {
        inputs.leave_out(*source, bad.what());
      }
      progress.advance();
    }
    if (!parts_.empty()) return;
    inputs.fail_none_found(only_name.empty() ? "usable timeline"
                                             : "usable timeline of " + in_quotes(only_name));
  }

  void write(ResultFile& file, const Notes& notes) {
    std::int64_t origin = INT64_MAX;
    for (const Part& part : parts_) origin = std::min(origin, part.origin_unix_ns);
    json_.open('{').key("traceEvents").open('[');
    ProgressBar progress{"Joining", parts_.size(), 2};
    for (const Part& part : parts_) {
      copy_events(part, static_cast<double>(part.origin_unix_ns - origin) / 1e3, file);
      progress.advance();
    }
    json_.close(']').line().field("displayTimeUnit", "ns");
    write_other_data(origin, notes);
    json_.close('}');
    file.write(text_ + '\n');
  }

  std::vector<int> ranks() const {
    std::vector<int> ranks;
    ranks.reserve(part_of_rank_.size());
    for (const auto& entry : part_of_rank_) ranks.push_back(entry.first);
    return ranks;
  }

 private:
  static constexpr int format_version = 1;

  struct Part {
    std::string path;
    std::string name;
    std::int64_t origin_unix_ns = -1;
    std::uint64_t dropped_events = 0;
    std::set<int> ranks;
    std::set<int> missing_ranks;
    std::string other_data;  // as JSON
  };

  static int rank_from(const JsonValue& value) {
    return static_cast<int>(value.integer(0, INT32_MAX));
  }

  static void read_other_data(const JsonValue& data, Part& part) {
    if (data.find("origin_unix_ns") == nullptr) return;
    if (const JsonValue* version = data.find("version");
        version != nullptr && version->real() > format_version) {
      throw BadFile{"is a timeline of a newer format; use a newer ranklap"};
    }
    part.origin_unix_ns = data.at("origin_unix_ns").integer(0, INT64_MAX);
    if (const JsonValue* name = data.find("name")) part.name = name->text();
    if (const JsonValue* dropped = data.find("dropped_events")) {
      part.dropped_events = static_cast<std::uint64_t>(dropped->integer(0, INT64_MAX));
    }
    if (const JsonValue* missing = data.find("missing_ranks")) {
      for (const JsonValue& rank : missing->elements()) part.missing_ranks.insert(rank_from(rank));
    }
    detail::JsonWriter json{part.other_data};
    copy_json(json, data);
  }

  static Part scan(const std::string& path) {
    Part part;
    part.path = path;
    const auto wanted = [](std::string_view key) {
      if (key == "traceEvents") return Take::each_element;
      return key == "otherData" ? Take::whole : Take::nothing;
    };
    read_json_file(path, wanted, [&](const JsonValue& subtree) {
      if (subtree.key == "otherData") return read_other_data(subtree, part);
      part.ranks.insert(rank_from(subtree.at("pid")));
      const JsonValue* time = subtree.find("ts");
      if (time != nullptr && std::fabs(time->real()) > 1e15) time->reject("is out of range");
    });
    if (part.origin_unix_ns < 0) {
      throw BadFile{R"(is not a timeline from ranklap: it has no "origin_unix_ns" to align it by)"};
    }
    return part;
  }

  void add(Part part) {
    for (const int rank : part.ranks) {
      const auto [owner, is_first] = part_of_rank_.emplace(rank, parts_.size());
      if (is_first) continue;
      throw Failure{concat({printable(parts_[owner->second].path), " and ", printable(part.path),
                            " both hold the timeline of rank ", std::to_string(rank),
                            ". Leave one of them out."})};
    }
    parts_.push_back(std::move(part));
  }

  // Writes the totals, and then the "otherData" of each input file.
  void write_other_data(std::int64_t origin, const Notes& notes) {
    std::uint64_t dropped = 0;
    std::set<int> missing;
    for (const Part& part : parts_) {
      dropped += part.dropped_events;
      missing.insert(part.missing_ranks.begin(), part.missing_ranks.end());
    }
    for (const auto& entry : part_of_rank_) missing.erase(entry.first);
    json_.line().key("otherData").open('{').field("format", "ranklap-trace");
    json_.field("version", format_version).field("origin_unix_ns", origin);
    json_.key("clock_error_ns").raw("null").field("dropped_events", dropped);
    detail::write_field(json_.line(), "ranks", ranks());
    detail::write_field(json_, "missing_ranks", std::vector<int>{missing.begin(), missing.end()});
    json_.line().key("left_out").open('[');
    for (const Problem& note : notes) {
      if (note.kind == "left-out") json_.value(note.message);
    }
    json_.close(']').key("parts").open('[');
    for (const Part& part : parts_) json_.line().raw(part.other_data);
    json_.close(']').close('}');
  }

  void copy_events(const Part& part, double shift_us, ResultFile& file) {
    constexpr std::size_t buffer_bytes = 1U << 16U;
    const auto wanted = [](std::string_view key) {
      return key == "traceEvents" ? Take::each_element : Take::nothing;
    };
    const auto copy_event = [&](const JsonValue& event) {
      json_.line().open('{');
      for (const JsonValue& member : event.members()) {
        json_.key(member.key);
        if (member.key == "ts") {
          json_.raw(fixed(member.number + shift_us, 3));
        } else {
          copy_json(json_, member);
        }
      }
      json_.close('}');
      if (text_.size() < buffer_bytes) return;
      file.write(text_);
      text_.clear();
    };
    try {
      read_json_file(part.path, wanted, copy_event);
    } catch (const BadFile& bad) {
      throw Failure{concat(
          {printable(part.path), " changed while it was being read: it now ", bad.what(), "."})};
    }
  }

  std::vector<Part> parts_;
  std::map<int, std::size_t> part_of_rank_;
  std::string text_;
  detail::JsonWriter json_{text_};
};

}  // namespace ranklap::command
