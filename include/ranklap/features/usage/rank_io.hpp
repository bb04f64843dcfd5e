// Defines the metrics io.rank.read and io.rank.written. Unlike those of the regions, they cover all
// of the rank's threads, and all of its life.
#pragma once

#include <algorithm>
#include <cstdint>

#include <ranklap/record/metric_info.hpp>
#include <ranklap/system/proc.hpp>

namespace ranklap::detail {

// Returns -1 if Linux does not say.
inline std::int64_t bytes_moved_by_rank(std::string_view key) {
  const std::string text = proc_text(ProcPath{{"io"}});
  return text.empty() ? -1 : static_cast<std::int64_t>(number_after(text, key));
}

// In a long run, the readings of profile.io alone would come to many megabytes.
inline std::int64_t bytes_read_by_program() {
  const auto own = static_cast<std::int64_t>(ProcFile::all_bytes_read.load());
  const std::int64_t all = bytes_moved_by_rank("rchar:");
  return all < 0 ? all : std::max<std::int64_t>(all - own, 0);
}

inline constexpr MetricInfo rank_read_metric{"io.rank.read", "bytes", Rule::sum, "profile.io",
                                             bytes_read_by_program};
inline constexpr MetricInfo rank_written_metric{"io.rank.written", "bytes", Rule::sum, "profile.io",
                                                [] { return bytes_moved_by_rank("wchar:"); }};

}  // namespace ranklap::detail
