// Writes the functions that each region's own time went to: `functions` of data.d.ts.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>

#include <ranklap/profile/merge_samples.hpp>

#include "input/callers.hpp"
#include "input/functions.hpp"
#include "page/calls_data.hpp"
#include "page/common_data.hpp"

namespace ranklap::command {

inline std::string share_text(const SampleTotal& part, const SampleTotal& whole) {
  return fixed(100.0 * static_cast<double>(part.cpu_ns) /
                   std::max(static_cast<double>(whole.cpu_ns), 1.0),
               1) +
         "%";
}

// Returns the busiest lines, such as "heat.cpp:42 (80.0%), heat.cpp:40 (20.0%)".
inline std::string lines_text(const FunctionSamples& function) {
  constexpr std::size_t most_lines = 3;
  std::string text;
  for (std::size_t i = 0; i < std::min(function.lines.size(), most_lines); ++i) {
    const LineSamples& line = function.lines[i];
    if (line.source.empty()) continue;
    append(text, {text.empty() ? "" : ", ", printable(line.source)});
    if (function.lines.size() > 1) append(text, {" (", share_text(line, function), ")"});
  }
  return text;
}

// `time_ns` is the time of all ranks in which the samples were taken.
inline void write_function_rows(JsonWriter& json, RegionFunctions all, double time_ns,
                                const UnsampledTime& unsampled) {
  constexpr std::size_t most_functions = 20;
  if (const double lack = unsampled.in(time_ns, all.cpu_ns); lack > 0) {
    FunctionSamples& row = all.functions.emplace_back();
    row.name = unsampled.name();
    row.cpu_ns = static_cast<std::uint64_t>(lack);
    all.add(row);
    sort_by_time(all.functions);
  }
  if (all.functions.size() > most_functions) {
    FunctionSamples rest{};
    rest.name = concat({"(", all.functions.size() - most_functions + 1, " other functions)"});
    for (; all.functions.size() >= most_functions; all.functions.pop_back())
      rest.add(all.functions.back());
    all.functions.push_back(rest);
  }
  json.open('[');
  for (const FunctionSamples& function : all.functions) {
    json.line()
        .open('[')
        .value(detail::shortened(printable(function.name), max_call_name))
        .value(share_text(function, all));
    json.value(detail::duration_text(static_cast<double>(function.cpu_ns)));
    json.value(function.count > 0 ? std::to_string(function.count) : "")
        .value(lines_text(function))
        .close(']');
  }
  json.close(']');
}

// The samples outside all regions belong to the entry after the last region.
inline void write_functions(JsonWriter& json, const Profile& profile, Binaries& binaries,
                            Notes& notes) {
  if (profile.code.cpu_ns == 0) return;
  FunctionFinder finder{binaries, profile.code};
  const UnsampledTime unsampled{profile};
  json.line().key("functions").open('{').key("ofRegions").open('[');
  Samples all = profile.code.outside_samples;
  for (std::size_t i = 0; i < profile.regions.size(); ++i) {
    const Samples& own = profile.regions[i].samples;
    write_function_rows(json, finder.functions_in(own), profile.regions[i].self_ns.sum, unsampled);
    all.insert(all.end(), own.begin(), own.end());
  }
  write_function_rows(json, finder.functions_in(profile.code.outside_samples),
                      detail::outside_sum(profile), unsampled);
  detail::sort_samples(all);
  write_function_rows(json.close(']').key("ofRun"), finder.functions_in(all), profile.wall_ns.sum,
                      unsampled);
  const CallTree tree = call_tree_of(profile, finder);
  CallsWriter{profile, tree}.write(json.close('}'));
  finder.add_notes_to(notes);
  add_notes(notes, notes_on_cuts(tree));
  add_notes(notes, notes_on_unsampled_time(profile));
}

}  // namespace ranklap::command
