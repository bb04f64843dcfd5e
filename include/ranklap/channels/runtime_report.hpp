// runtime-report, and mpi-report: the same table, of MPI calls alone.
#pragma once

#include <string>

#include <ranklap/channels/channel.hpp>
#include <ranklap/output/table.hpp>

namespace ranklap::detail {

inline std::string render_runtime_report(const Profile& profile, const Options& options) {
  TableStyle style;
  style.exclusive = options.flag("time.exclusive") || !options.flag("time.inclusive") ||
                    !options.flag("calc.inclusive");
  style.call_counts = options.flag("region.count");
  style.call_stats = options.flag("region.stats");
  style.metadata = options.flag("print.metadata");
  style.order = options.flag("order_by_time") ? SiblingOrder::by_time : SiblingOrder::as_visited;
  style.path_width = static_cast<std::size_t>(options.count("max_column_width"));
  return profile_table(profile, style);
}

inline void show_only_mpi(View& view, const Options& /*options*/) {
  view.filter.hidden_kinds = ~(1U << static_cast<unsigned>(RegionKind::mpi));
}

}  // namespace ranklap::detail
