// Writes the Trace Event JSON format in pieces, so that a whole trace is never in memory. Each
// event is a line that ends in a comma, and the tail supplies a last event without one.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/output/json_writer.hpp>
#include <ranklap/profile/spread.hpp>

namespace ranklap::detail {

// A TraceId is the same in every version of one trace, and differs between any two traces.
struct TraceId {
  std::string run_id;
  std::string trace_id;  // tells the traces of one launch apart
};

// TraceMetadata is what a trace says about itself, in its "otherData".
struct TraceMetadata {
  std::string name;
  TraceId id;
  std::int64_t origin_unix_ns = 0;  // the moment that a "ts" of 0 stands for
  Nanoseconds clock_error_ns = -1;  // bounds any two ranks' offset; -1 if unaligned
  std::vector<int> ranks = {};
  std::vector<int> missing_ranks = {};
  std::uint64_t events = 0;
  std::vector<std::pair<int, std::int64_t>> dropped = {};  // only ranks with drops
  std::map<std::string, std::string> limits = {};          // the options that selected the events
};

inline constexpr std::string_view trace_head = "{\"traceEvents\":[\n";

inline void append_trace_label(std::string& out, std::string_view what, int rank, long thread,
                               std::string_view name, int order) {
  const std::string ids =
      concat({R"(","ph":"M","pid":)", rank, thread == 0 ? "" : concat({R"(,"tid":)", thread})});
  append(out, {R"({"name":")", what, "_name", ids, R"(,"args":{"name":)"});
  append_json_string(out, name);
  append(out, {"}},\n", R"({"name":")", what, "_sort_index", ids, R"(,"args":{"sort_index":)",
               order, "}},\n"});
}

// Returns the part of an event's line that all calls of one path share.
inline std::string trace_event_start(std::string_view name, std::string_view category, int rank,
                                     long thread) {
  std::string out = R"({"name":)";
  append_json_string(out, name);
  return append(out, {R"(,"cat":")", category, R"(","ph":"X","pid":)", rank, R"(,"tid":)", thread,
                      R"(,"ts":)"});
}

// Writes `text`, or `ns` as microseconds, so that it ends at `end`, and returns where it begins.
inline char* prepend(char* end, std::string_view text) {
  return static_cast<char*>(std::memcpy(end - text.size(), text.data(), text.size()));
}

inline char* prepend_microseconds(char* end, Nanoseconds ns) {
  auto rest = static_cast<std::uint64_t>(ns < 0 ? 0 : ns);
  for (int digits = 0; digits < 4 || rest > 0; ++digits, rest /= 10) {
    if (digits == 3) *--end = '.';
    *--end = static_cast<char>('0' + rest % 10);
  }
  return end;
}

// Appends the rest of an event's line. `index` is null unless the region is an iteration.
inline void append_trace_event_end(std::string& out, Nanoseconds start, Nanoseconds end,
                                   const std::int64_t* index, bool open) {
  std::array<char, 56> times;  // filled from the back
  char* const last = times.data() + times.size();
  const bool has_args = index != nullptr || open;
  char* first = has_args ? last : prepend(last, {"},\n", 3});
  first = prepend(prepend_microseconds(first, end - start), {",\"dur\":", 7});
  first = prepend_microseconds(first, start);
  out.append(first, static_cast<std::size_t>(last - first));
  if (!has_args) return;
  out += R"(,"args":{)";
  if (index != nullptr)
    out.append(R"("index":)").append(std::to_string(*index)).append(open ? "," : "");
  out += open ? "\"open\":true}},\n" : "}},\n";
}

// The ids are a trace's last bytes, where a writer finds them without parsing the file.
inline std::string trace_run_id_ending(std::string_view run_id) {
  std::string out = R"(,"run_id":)";
  append_json_string(out, run_id);
  return out + "}}\n";
}

inline std::string trace_ending(const TraceId& id) {
  std::string out = R"(,"trace_id":)";
  append_json_string(out, id.trace_id);
  return out + trace_run_id_ending(id.run_id);
}

inline std::string trace_tail(const TraceMetadata& metadata, int writer_rank) {
  std::string out = concat({R"({"name":"process_sort_index","ph":"M","pid":)", writer_rank,
                            R"(,"args":{"sort_index":)", writer_rank, "}}\n",
                            R"(],"displayTimeUnit":"ns",)", "\n", R"("otherData":)"});
  JsonWriter json{out};
  json.open('{').key("format").raw(R"("ranklap-trace")").field("version", 1);
  json.field("name", metadata.name);
  json.line().field("origin_unix_ns", metadata.origin_unix_ns);
  json.key("clock_error_ns")
      .raw(metadata.clock_error_ns < 0 ? "null" : std::to_string(metadata.clock_error_ns));
  json.line().key("ranks").open('[');
  for (const int rank : metadata.ranks) json.value(rank);
  json.close(']').key("missing_ranks").open('[');
  for (const int rank : metadata.missing_ranks) json.value(rank);
  json.close(']').line().key("limits").open('{');
  for (const auto& [option, value] : metadata.limits) json.field(option, value);
  json.close('}').line().field("events", metadata.events).key("dropped_by_rank").open('{');
  std::int64_t dropped = 0;
  for (const auto& [rank, count] : metadata.dropped) {
    json.field(std::to_string(rank), count);
    dropped += count;
  }
  json.close('}').field("dropped_events", dropped);
  return out + trace_ending(metadata.id);
}

}  // namespace ranklap::detail
