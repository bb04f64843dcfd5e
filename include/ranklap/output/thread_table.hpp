// Writes what a report says about threads: how many ran each path and how evenly, and whether their
// times add up to more than the run.
#pragma once

#include <string>
#include <vector>

#include <ranklap/base/metric_names.hpp>
#include <ranklap/output/metric_tables.hpp>
#include <ranklap/profile/outside.hpp>

namespace ranklap::detail {

// Lists those of `rows` that several threads ran.
inline void append_thread_table(std::string& out, const Profile& profile,
                                const std::vector<std::size_t>& rows) {
  std::vector<std::size_t> regions;
  for (const std::size_t i : rows) {
    const auto& counters = profile.regions[i].counters;
    if (counters.count(thread_count_metric) != 0 && counters.count(thread_imbalance_metric) != 0)
      regions.push_back(i);
  }
  if (regions.empty()) return;
  const bool has_ranks = profile.ranks.size() > 1;
  append_path_table(out, profile.regions, least_name_width, [&](Columns& columns, auto path_of) {
    columns.add("Path").add("Threads").add("Imbalance");
    if (has_ranks) columns.add("Worst rank");
    columns.end_row();
    for (const std::size_t index : regions) {
      const Spread& count = profile.regions[index].counters.at(thread_count_metric).value;
      const Spread& imbalance = profile.regions[index].counters.at(thread_imbalance_metric).value;
      columns.add(path_of(index));
      columns.add(count.min == count.max ? concat({count.max})
                                         : concat({count.min, "-", count.max}));
      columns.add(measure_text(static_cast<double>(imbalance.max), "ppm"));
      if (has_ranks) columns.add(Numeral{imbalance.max_rank});
      columns.end_row();
    }
  });
  out += "Imbalance is how far the threads' mean time lies below the busiest one's.\n";
}

// Returns the sentences that keep a reader from adding up threads, or an empty text.
inline std::string thread_note(const Profile& profile) {
  const auto has = [&](const char* key, const char* value) {
    const auto found = profile.metadata.find(key);
    return found != profile.metadata.end() && found->second == value;
  };
  const bool has_threads = profile.metadata_varies.count("threads") != 0 ||
                           (profile.metadata.count("threads") != 0 && !has("threads", "1"));
  double total = profile.outside_ns ? profile.outside_ns->sum : 0;
  for (std::size_t i = 0; has_threads && i < profile.regions.size(); ++i)
    total += profile.regions[i].self_ns.sum;
  std::string note;
  if (has_threads && profile.wall_ns.sum > 0 && total > 1.005 * profile.wall_ns.sum) {
    note = concat({"Threads ran at the same time, so the times add up to ",
                   fixed(100 * total / profile.wall_ns.sum, 0), "% of the run."});
  }
  if (has("openmp.nest", "off")) {
    append(note, {note.empty() ? "" : " ",
                  "The regions of OpenMP's workers stand at the root; the option openmp.nest puts "
                  "them under the region where their team began."});
  }
  return note;
}

}  // namespace ranklap::detail
