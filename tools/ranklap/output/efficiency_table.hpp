// Writes the table of the efficiencies of the regions that hold MPI calls.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include <ranklap/output/columns.hpp>
#include <ranklap/output/notes.hpp>
#include <ranklap/output/path_text.hpp>
#include <ranklap/profile/tree.hpp>

#include "text.hpp"

namespace ranklap::command {

// Lists the `max_rows` regions that lose the most time, in the order of the table above.
inline std::string efficiency_table(const Profile& profile, detail::SiblingOrder order,
                                    std::size_t max_rows) {
  struct Row {
    std::size_t position;
    std::size_t region;
    detail::Efficiency efficiency;

    double loss() const { return efficiency.elapsed_ns - efficiency.mean_outside_ns; }
  };
  if (!detail::has_efficiency(profile)) return {};
  std::vector<Row> rows;
  for (const detail::TreeRow row : detail::depth_first(profile.regions, order)) {
    if (const auto efficiency = detail::efficiency_of(profile, profile.regions[row.region]))
      rows.push_back({rows.size(), row.region, *efficiency});
  }
  if (rows.empty()) return {};
  const std::size_t omitted = rows.size() - std::min(rows.size(), max_rows);
  std::stable_sort(rows.begin(), rows.end(),
                   [](const Row& a, const Row& b) { return a.loss() > b.loss(); });
  rows.resize(rows.size() - omitted);
  std::sort(rows.begin(), rows.end(),
            [](const Row& a, const Row& b) { return a.position < b.position; });

  detail::Columns columns{"Regions with MPI calls", "Parallel eff.", "Load balance",
                          "Communication"};
  detail::PathTexts paths{profile.regions};
  for (const Row& row : rows) {
    columns.add(concat({"  \"", paths.of(row.region, 50), "\""}));
    columns.add(detail::whole_per_cent(row.efficiency.parallel()));
    columns.add(detail::whole_per_cent(row.efficiency.load_balance()));
    columns.add(detail::whole_per_cent(row.efficiency.communication())).end_row();
  }
  std::string text;
  columns.append_to(text);
  if (omitted > 0) {
    append(text, {"  ... and ", counted(omitted, "region"),
                  " with less lost time; --efficiency shows all.\n"});
  }
  return text;
}

}  // namespace ranklap::command
