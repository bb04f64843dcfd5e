// A whole source of regions. With profile.timers, a program's calls of timer_start and timer_stop
// become regions. Including this file in features/list.hpp adds it to ranklap.
#pragma once

#include <atomic>

#include <ranklap/annotate.hpp>
#include <ranklap/channels/registry.hpp>
#include <ranklap/runtime/client/calls.hpp>

namespace ranklap::detail {

namespace option {
inline constexpr Option<bool> profile_timers{
    {"sources", "profile.timers", ValueType::flag, "false", "Show the timers as regions."}};
}  // namespace option

inline std::atomic<bool> timers_are_wanted{false};

inline void apply_timer_options(const ChannelOptions* options) noexcept {
  timers_are_wanted = options->has("profile.timers");
}

inline void add_timers_to_report(Report* report, const ChannelOptions* options) noexcept {
  if (options->has("profile.timers"))
    client::call(&RuntimeTable::report_metadata, report, to_text("timers"), to_text("shown"));
}

inline constexpr Source timer_source{table_version, apply_timer_options, add_timers_to_report,
                                     nullptr};

constexpr void add_timer_source(Registry& registry) {
  registry.add_options(option::profile_timers);
  registry.sources.add({&timer_source, "timer_source"});
}
RANKLAP_DETAIL_REGISTER_FEATURE(add_timer_source)

// NOLINTBEGIN(misc-definitions-in-headers): they are weak
extern "C" [[gnu::weak]] void timer_start(const char* name) {
  if (timers_are_wanted) begin_region(name);
}

extern "C" [[gnu::weak]] void timer_stop(const char* name) {
  if (timers_are_wanted) end_region(name);
}
// NOLINTEND(misc-definitions-in-headers)

}  // namespace ranklap::detail
