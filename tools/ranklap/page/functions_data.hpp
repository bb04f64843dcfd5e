// Writes the functions that each region's own time went to: `functions` of data.d.ts.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>

#include <ranklap/profile/merge_samples.hpp>

#include "input/functions.hpp"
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

inline void write_function_rows(JsonWriter& json, RegionFunctions all) {
  constexpr std::size_t most_functions = 20;
  if (all.functions.size() > most_functions) {
    FunctionSamples rest{};
    rest.name = concat({"(", all.functions.size() - most_functions + 1, " other functions)"});
    for (; all.functions.size() >= most_functions; all.functions.pop_back())
      rest.add(all.functions.back());
    all.functions.push_back(rest);
  }
  json.open('[');
  for (const FunctionSamples& function : all.functions) {
    json.line().open('[').value(printable(function.name)).value(share_text(function, all));
    json.value(detail::duration_text(static_cast<double>(function.cpu_ns)));
    json.value(std::to_string(function.count)).value(lines_text(function)).close(']');
  }
  json.close(']');
}

// The samples outside all regions belong to the entry after the last region.
inline void write_functions(JsonWriter& json, const Profile& profile, Binaries& binaries,
                            Notes& notes) {
  if (profile.code.cpu_ns == 0) return;
  FunctionFinder finder{binaries, profile.code};
  json.line().key("functions").open('{').key("ofRegions").open('[');
  Samples all = profile.code.outside_samples;
  for (std::size_t i = 0; i < profile.regions.size(); ++i) {
    const Samples& own = profile.regions[i].samples;
    write_function_rows(json, finder.functions_in(own));
    all.insert(all.end(), own.begin(), own.end());
  }
  write_function_rows(json, finder.functions_in(profile.code.outside_samples));
  detail::sort_samples(all);
  write_function_rows(json.close(']').key("ofRun"), finder.functions_in(all));
  json.close('}');
  finder.add_notes_to(notes);
  add_notes(notes, notes_on_unsampled_time(profile));
}

}  // namespace ranklap::command
