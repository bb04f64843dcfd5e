// Joins the timelines of single ranks into one, an event at a time, on one time axis.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ranklap/output/json_writer.hpp>
#include <ranklap/profile/text.hpp>

#include "inputs.hpp"
#include "json_input.hpp"
#include "result_file.hpp"
#include "terminal.hpp"

namespace ranklap::command {

// The depth of this recursion is limited by most_json_nesting.
inline void copy_json(detail::JsonWriter& json, const JsonValue& value) {
  switch (value.type) {
    case JsonValue::Type::null:
      json.raw("null");
      break;
    case JsonValue::Type::truth:
      json.value(value.truth());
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
  explicit TimelineJoiner(Inputs& inputs) {
    ProgressBar progress{"Checking", inputs.timelines().size(), 2};
    for (const Source* source : inputs.timelines()) {
      try {
        add_part(source->path());
      } catch (const BadFile& bad) {
        inputs.leave_out(*source, bad.what());
      }
      progress.advance();
    }
    if (parts_.empty()) inputs.fail_for_lack_of("usable timeline");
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
    json_.line().key("otherData").open('{').field("origin_unix_ns", origin);
    for (const auto& [key, count] : dropped_) json_.field(key, count);
    json_.key("left_out").open('[');
    for (const Problem& note : notes) {
      if (note.kind == "left-out") json_.value(note.message);
    }
    json_.close(']').key("parts").open('[');
    for (const Part& part : parts_) json_.line().raw(part.other_data);
    json_.close(']').close('}').close('}');
    file.write(text_ + '\n');
  }

  std::vector<int> ranks() const {
    std::vector<int> ranks;
    ranks.reserve(part_of_rank_.size());
    for (const auto& entry : part_of_rank_) ranks.push_back(entry.first);
    return ranks;
  }

 private:
  struct Part {
    std::string path;
    std::int64_t origin_unix_ns = -1;
    std::string other_data = {};
  };

  void add_part(const std::string& path) {
    Part part{path};
    std::set<int> ranks;
    std::map<std::string, std::int64_t> dropped;
    const auto wanted = [](std::string_view key) {
      return key == "traceEvents" ? Take::each_element
             : key == "otherData" ? Take::whole
                                  : Take::nothing;
    };
    read_json_file(path, wanted, [&](const JsonValue& piece) {
      if (piece.key != "otherData") {
        ranks.insert(static_cast<int>(piece.at("pid").integer(0, INT32_MAX)));
        if (const JsonValue* time = piece.find("ts")) time->real();
        return;
      }
      for (const JsonValue& member : piece.members()) {
        if (member.key == "origin_unix_ns") part.origin_unix_ns = member.integer(0, INT64_MAX);
        if (member.type == JsonValue::Type::integer &&
            member.key.find("dropped") != std::string::npos) {
          dropped[member.key] = member.integer(0, INT64_MAX >> 24);
        }
      }
      detail::JsonWriter json{part.other_data};
      copy_json(json, piece);
    });
    if (part.origin_unix_ns < 0) {
      throw BadFile{R"(is not a timeline from ranklap: it has no "origin_unix_ns" to align it by)"};
    }
    for (const int rank : ranks) {
      const auto [owner, is_first] = part_of_rank_.emplace(rank, parts_.size());
      if (is_first) continue;
      throw Failure{detail::concat({detail::printable(parts_[owner->second].path), " and ",
                                    detail::printable(path), " both hold the timeline of rank ",
                                    detail::decimal(rank), ". Leave one of them out."})};
    }
    for (const auto& [key, count] : dropped) dropped_[key] += count;
    parts_.push_back(std::move(part));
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
          json_.raw(detail::fixed(member.number + shift_us, 3));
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
      throw Failure{detail::concat({detail::printable(part.path),
                                    " changed while it was being read: it now ", bad.what(), "."})};
    }
  }

  std::vector<Part> parts_;
  std::map<int, std::size_t> part_of_rank_;
  std::map<std::string, std::int64_t> dropped_;
  std::string text_;
  detail::JsonWriter json_{text_};
};

}  // namespace ranklap::command
