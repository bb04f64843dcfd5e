// Joins the timelines of single ranks into one, an event at a time, on one time axis.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/output/fields_json.hpp>

#include "input/json_input.hpp"
#include "input/read_timelines.hpp"
#include "output/result_file.hpp"
#include "text.hpp"

namespace ranklap::command {

class TimelineJoiner {
 public:
  // No two of the parts may have the same rank.
  explicit TimelineJoiner(const std::vector<TimelinePart>& parts) : parts_(parts) {
    for (const TimelinePart& part : parts) ranks_.insert(part.ranks.begin(), part.ranks.end());
  }

  void write(ResultFile& file, const Notes& notes) {
    std::int64_t origin = INT64_MAX;
    for (const TimelinePart& part : parts_) origin = std::min(origin, part.origin_unix_ns);
    json_.open('{').key("traceEvents").open('[');
    ProgressBar progress{"Joining", parts_.size(), 2};
    for (const TimelinePart& part : parts_) {
      copy_events(part, static_cast<double>(part.origin_unix_ns - origin) / 1e3, file);
      progress.advance();
    }
    json_.close(']').line().field("displayTimeUnit", "ns");
    write_other_data(origin, notes);
    json_.close('}');
    file.write(text_ + '\n');
  }

  std::vector<int> ranks() const { return {ranks_.begin(), ranks_.end()}; }

 private:
  // Writes the totals, and then the "otherData" of each input file.
  void write_other_data(std::int64_t origin, const Notes& notes) {
    std::uint64_t dropped = 0;
    std::set<int> missing;
    for (const TimelinePart& part : parts_) {
      dropped += part.dropped_events;
      missing.insert(part.missing_ranks.begin(), part.missing_ranks.end());
    }
    for (const int rank : ranks_) missing.erase(rank);
    json_.line().key("otherData").open('{').field("format", "ranklap-trace");
    json_.field("version", timeline_format_version).field("origin_unix_ns", origin);
    json_.key("clock_error_ns").raw("null").field("dropped_events", dropped);
    detail::write_field(json_.line(), "ranks", ranks());
    detail::write_field(json_, "missing_ranks", std::vector<int>{missing.begin(), missing.end()});
    json_.line().key("left_out").open('[');
    for (const Problem& note : notes) {
      if (note.kind == "left-out") json_.value(note.message);
    }
    json_.close(']').key("parts").open('[');
    for (const TimelinePart& part : parts_) json_.line().raw(part.other_data);
    json_.close(']').close('}');
  }

  void copy_events(const TimelinePart& part, double shift_us, ResultFile& file) {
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

  const std::vector<TimelinePart>& parts_;
  std::set<int> ranks_;
  std::string text_;
  detail::JsonWriter json_{text_};
};

}  // namespace ranklap::command
