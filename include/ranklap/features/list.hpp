// Lists the channels, features and sources. Each registers itself, and the help has them in this
// order.
#pragma once

// clang-format off
#include <ranklap/channels/runtime_report.hpp>
#include <ranklap/features/mpi_calls.hpp>
#include <ranklap/channels/runtime_profile.hpp>
#include <ranklap/features/hatchet/channel.hpp>
#include <ranklap/features/loops/channel.hpp>
#include <ranklap/features/trace/channel.hpp>
#include <ranklap/channels/nvtx/channel.hpp>
#include <ranklap/features/watchdog/channel.hpp>
#include <ranklap/features/kokkos_events.hpp>
#include <ranklap/features/nvtx_ranges.hpp>
#include <ranklap/features/library_timers.hpp>
#include <ranklap/features/samples/cpu_sampler.hpp>
#include <ranklap/features/usage/usage.hpp>
#include <ranklap/features/nan.hpp>
#include <ranklap/features/caliper_names.hpp>
// clang-format on

namespace ranklap::detail {

inline constexpr Registry all_features = RANKLAP_DETAIL_FEATURES::registry();

}  // namespace ranklap::detail
