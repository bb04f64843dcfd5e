// runtime-report prints the table of regions.
#pragma once

#include <string>

#include <ranklap/channels/channel.hpp>
#include <ranklap/output/region_table.hpp>

namespace ranklap::detail {

// clang-format off
namespace option {
inline constexpr Option<bool> time_exclusive{{"table", "time.exclusive", ValueType::flag, "false", "Show self times in place of inclusive times."}};
inline constexpr Option<bool> time_inclusive{{"table", "time.inclusive", ValueType::flag, "true", "Show inclusive times. Setting it to false is the same as time.exclusive."}};
inline constexpr Option<bool> calc_inclusive{{"table", "calc.inclusive", ValueType::flag, "true", "Another name for time.inclusive."}};
inline constexpr Option<bool> region_count{{"table", "region.count", ValueType::flag, "false", "Add columns for the minimum, mean and maximum number of calls per rank."}};
inline constexpr Option<bool> region_stats{{"table", "region.stats", ValueType::flag, "false", "Add columns for the shortest, mean and longest call."}};
inline constexpr Option<bool> order_by_time{{"table", "order_by_time", ValueType::flag, "false", "Sort each region's children by time, the slowest first."}};
inline constexpr Option<bool> order_as_visited{{"table", "order_as_visited", ValueType::flag, "true", "Sort each region's children in the order of their first visit."}};
inline constexpr Option<std::int64_t> max_column_width{{"table", "max_column_width", ValueType::count, "0", "The width of the Path column. With 0, the table fits in 100 columns."}};
inline constexpr Option<double> fold_below{{"table", "fold_below", ValueType::share, "off", "Fold the regions that have less than this share of the run, and of each metric, into one row under their parent."}};
inline constexpr Option<bool> print_metadata{{"table", "print.metadata", ValueType::flag, "false", "List the metadata above the table."}};
}  // namespace option
// clang-format on

inline std::string render_runtime_report(const Profile& profile, const Settings& settings) {
  TableStyle style;
  style.exclusive = settings[option::time_exclusive] || !settings[option::time_inclusive] ||
                    !settings[option::calc_inclusive];
  style.call_counts = settings[option::region_count];
  style.call_stats = settings[option::region_stats];
  style.metadata = settings[option::print_metadata];
  style.order = settings[option::order_by_time] ? SiblingOrder::by_time : SiblingOrder::as_visited;
  style.path_width = static_cast<std::size_t>(settings[option::max_column_width]);
  style.fold_below = settings[option::fold_below];
  return profile_table(profile, style);
}

constexpr void add_runtime_report(Registry& registry) {
  registry.add_options(option::time_exclusive, option::time_inclusive, option::calc_inclusive,
                       option::region_count, option::region_stats, option::order_by_time,
                       option::order_as_visited, option::max_column_width, option::fold_below,
                       option::print_metadata);
  ChannelType& type = registry.add_channel("runtime-report", "file|filter|sources|table",
                                           "Prints a table of the time in each region, on stderr.");
  type.default_output = "stderr";
  type.render = render_runtime_report;
  type.traits = channel_trait::prints_problems;
}
RANKLAP_DETAIL_REGISTER_FEATURE(add_runtime_report)

}  // namespace ranklap::detail
