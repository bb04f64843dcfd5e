// Declares the options of loop-report.
#pragma once

#include <ranklap/config/option.hpp>

namespace ranklap::detail {

// clang-format off
namespace option {
inline constexpr Option<std::int64_t> iteration_interval{{"loop", "iteration_interval", ValueType::positive_count, "", "The number of iterations in one block, which is one row of the time series."}};
inline constexpr Option<Nanoseconds> time_interval{{"loop", "time_interval", ValueType::duration, "", "The length of one block in time, instead of in iterations."}};
inline constexpr Option<Patterns> target_loops{{"loop", "target_loops", ValueType::patterns, "", "Report only these loops."}};
inline constexpr Option<bool> summary{{"loop", "summary", ValueType::flag, "true", "Show each loop's totals."}};
inline constexpr Option<bool> timeseries{{"loop", "timeseries", ValueType::flag, "true", "Show each loop's time series, one block in each row."}};
inline constexpr Option<std::int64_t> timeseries_maxrows{{"loop", "timeseries.maxrows", ValueType::count, "20", "The most blocks to show for a loop. With 0, all that are kept are shown."}};
inline constexpr Option<std::int64_t> timeseries_max_blocks{{"loop", "timeseries.max_blocks", ValueType::positive_count, "1024", "The most blocks to keep for a loop. Beyond that, neighbouring blocks are joined."}};
}  // namespace option
// clang-format on

}  // namespace ranklap::detail
