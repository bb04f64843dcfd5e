// runtime-report prints the table of regions, and mpi-report prints it for MPI calls alone.
#pragma once

#include <string>

#include <ranklap/channels/channel.hpp>
#include <ranklap/output/region_table.hpp>

namespace ranklap::detail {

inline std::string render_runtime_report(const Profile& profile, const Settings& settings) {
  TableStyle style;
  style.exclusive = settings.time_exclusive || !settings.time_inclusive || !settings.calc_inclusive;
  style.call_counts = settings.region_count;
  style.call_stats = settings.region_stats;
  style.metadata = settings.print_metadata;
  style.order = settings.order_by_time ? SiblingOrder::by_time : SiblingOrder::as_visited;
  style.path_width = static_cast<std::size_t>(settings.max_column_width);
  style.fold_below = settings.fold_below;
  return profile_table(profile, style);
}

inline void show_only_mpi(View& view, const Settings& /*settings*/) {
  view.filter.hidden_kinds = ~(1U << static_cast<unsigned>(RegionKind::mpi));
}

}  // namespace ranklap::detail
