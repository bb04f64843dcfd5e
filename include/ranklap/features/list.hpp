// This table lists every channel. A new channel is one new file and one row here.
#pragma once

#include <ranklap/channels/channel.hpp>
#include <ranklap/channels/nvtx/channel.hpp>
#include <ranklap/channels/runtime_profile.hpp>
#include <ranklap/channels/runtime_report.hpp>
#include <ranklap/features/hatchet/channel.hpp>
#include <ranklap/features/loops/channel.hpp>
#include <ranklap/features/trace/channel.hpp>
#include <ranklap/features/watchdog/channel.hpp>

namespace ranklap::detail {

namespace option_group {
inline constexpr unsigned report = file | filter | sources;
}  // namespace option_group

// clang-format off
inline constexpr ChannelType channel_table[] = {  // NOLINT(modernize-avoid-c-arrays): counts its own rows
  {{"runtime-report", option_group::report | option_group::table, "Prints a table of the time in each region, on stderr."},
   "stderr", render_runtime_report, nullptr, nullptr, channel_trait::prints_problems},
  {{"mpi-report", option_group::report | option_group::table, "Prints the same table for MPI calls alone.", Feature::pmpi, &Settings::profile_mpi},
   "stderr", render_runtime_report, show_only_mpi},
  {{"runtime-profile", option_group::report | option_group::profile, "Writes the JSON profile to %name%.profile.json."},
   "%name%.profile.json", render_runtime_profile, keep_each_rank_for_hatchet},
  {{"hatchet-region-profile", option_group::report | option_group::profile, "Writes each rank's times in Hatchet's json-split format to %name%.hatchet.json."},
   "%name%.hatchet.json", render_hatchet_region_profile, keep_each_rank},
  {{"loop-report", option_group::file | option_group::loop, "Prints the time per iteration over the run, on stderr."},
   "stderr", render_loop_report, nullptr, make_loop_report},
  {{"event-trace", option_group::report | option_group::window | option_group::trace, "Writes a timeline for Perfetto to %name%.trace.json."},
   default_trace_output, nullptr, nullptr, make_event_trace, channel_trait::falls_back_to_job_folder},
  {{"nvtx", option_group::filter | option_group::sources | option_group::window | option_group::nvtx, "Emits NVTX ranges in the domain ranklap. It starts by itself when a tool is attached; name it to limit what it emits.", Feature::nvtx},
   "", nullptr, nullptr, make_nvtx, channel_trait::starts_by_itself},
  {{"watchdog", option_group::sources | option_group::watchdog, "Saves where each thread is when the rank stalls, is signalled or crashes."},
   "", nullptr, nullptr, make_watchdog, channel_trait::needs_pending_calls | channel_trait::needs_early_warnings | channel_trait::writes_to_job_folder | channel_trait::never_pauses | channel_trait::sleeps},
};
// clang-format on

inline const ChannelType* find_channel_type(std::string_view name) {
  for (const ChannelType& type : channel_table) {
    if (type.name == name) return &type;
  }
  return nullptr;
}

inline const ChannelType& type_of(const ChannelSpec& spec) {
  return *static_cast<const ChannelType*>(spec.channel);
}

// Returns a vocabulary with every channel and feature, even those that this program lacks.
inline Vocabulary full_vocabulary() {
  Vocabulary vocabulary;
  for (const ChannelType& type : channel_table) vocabulary.channels.push_back(&type);
  return vocabulary;
}

}  // namespace ranklap::detail
