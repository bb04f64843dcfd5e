// Writes a small table for each of the program's counts. As columns of the main table, they and
// their rates would not fit the page.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/output/notes.hpp>
#include <ranklap/output/path_text.hpp>
#include <ranklap/profile/counts.hpp>
#include <ranklap/profile/tree.hpp>

namespace ranklap::detail {

// Appends a table whose first column has paths, which get the room that the others leave.
// `fill(columns, path_width)` adds its rows.
template <class Fill>
void append_path_table(std::string& out, const Fill& fill) {
  Columns trial;
  fill(trial, 0);
  const std::size_t room = page_width - std::min(page_width - 24, trial.width_after_first());
  Columns columns;
  fill(columns, room);
  columns.append_to(out += '\n');
}

inline void append_count_table(std::string& out, const Profile& profile, const std::string& name,
                               const std::vector<std::size_t>& regions) {
  const std::string label = shortened(printable(name), 24);
  const bool has_ranks = profile.ranks.size() > 1;
  append_path_table(out, [&](Columns& columns, std::size_t path_width) {
    columns.add("Path").add(label).add(concat({label, "/s"}));
    if (has_ranks) columns.add("Min/rank").add("Max/rank");
    columns.end_row();
    for (const std::size_t index : regions) {
      const Region& region = profile.regions[index];
      const Measure& counter = region.counters.at(name);
      const double rate = rate_of(counter, region);
      columns.add(path_text(profile.regions, index, path_width));
      columns.add(fixed(total_of(counter), 0));
      columns.add(concat({region.estimated ? "~" : "", rate_text(rate)}));
      const bool is_on_all = counter.rank_count >= region.rank_count;
      if (has_ranks)
        columns.add(Numeral{is_on_all ? counter.value.min : 0}).add(Numeral{counter.value.max});
      columns.end_row();
    }
  });
}

// Returns whether there were any.
inline bool append_count_tables(std::string& out, const Profile& profile) {
  std::map<std::string, std::vector<std::size_t>> regions_by_count;
  for (std::size_t i = 0; i < profile.regions.size(); ++i) {
    for (const auto& [name, counter] : profile.regions[i].counters) {
      if (counter.has_rate) regions_by_count[name].push_back(i);
    }
  }
  for (const auto& [name, regions] : regions_by_count)
    append_count_table(out, profile, name, regions);
  return !regions_by_count.empty();
}

}  // namespace ranklap::detail
