// Declares the options of profile.samples.
#pragma once

#include <ranklap/config/option.hpp>

namespace ranklap::detail {

inline const char* sample_interval_error(std::string_view value) {
  const Nanoseconds interval = parse_duration(value).value_or(0);
  return interval < 1'000 || interval > 3'600'000'000'000 ? "expected a time from 1us to 1h."
                                                          : nullptr;
}

// clang-format off
namespace option {
inline constexpr Option<bool> profile_samples{{"sources", "profile.samples", ValueType::flag, "false", "Sample which functions and lines the CPU time goes to, and their callers, for `ranklap report --functions` and `--call-tree`.", nullptr, {}, "sample.interval"}};
inline constexpr Option<Nanoseconds> sample_interval{{"sources", "sample.interval", ValueType::duration, "10ms", "The CPU time of a thread that one sample stands for. It grows after 10 s. Implies profile.samples.", nullptr, {}, {}, sample_interval_error}};
inline constexpr Option<std::int64_t> sample_max_addresses{{"sources", "sample.max_addresses", ValueType::positive_count, "100000", "The most sampled instructions and callers that one process keeps, counted for each path to them."}};
inline constexpr Option<std::string> sample_signal{{"sources", "sample.signal", ValueType::choice, "auto", "With auto, samples are taken only on kernels where their signal cannot interrupt a system call.", nullptr, "auto|always"}};
}  // namespace option
// clang-format on

}  // namespace ranklap::detail
