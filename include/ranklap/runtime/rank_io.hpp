// Defines the metrics io.rank.read and io.rank.written. Unlike those of the regions, they cover all
// of the rank's threads, and all of its life.
#pragma once

#include <cstdint>

#include <ranklap/record/metric_info.hpp>
#include <ranklap/system/proc.hpp>

namespace ranklap::detail {

// Returns -1 if Linux does not say.
inline std::int64_t bytes_moved_by_rank(std::string_view key) {
  const std::string text = proc_text("/proc/self/io");
  return text.empty() ? -1 : static_cast<std::int64_t>(number_after(text, key));
}

inline constexpr MetricInfo rank_read_metric{"io.rank.read", "bytes", Rule::sum, "profile.io",
                                             [] { return bytes_moved_by_rank("rchar:"); }};
inline constexpr MetricInfo rank_written_metric{"io.rank.written", "bytes", Rule::sum, "profile.io",
                                                [] { return bytes_moved_by_rank("wchar:"); }};

}  // namespace ranklap::detail
