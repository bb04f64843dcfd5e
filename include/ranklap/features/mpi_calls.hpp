// Registers the MPI wrappers of src/pmpi as a source, and mpi-report, the table of their regions.
#pragma once

#include <ranklap/channels/runtime_report.hpp>

namespace ranklap::detail {

// clang-format off
namespace option {
inline constexpr Option<bool> profile_mpi{{"sources", "profile.mpi", ValueType::flag, "false", "Show MPI calls as regions.", &need::mpi_wrappers, {}, "mpi.include|mpi.exclude|mpi.message.size|mpi.message.count|mpi.sites|mpi.nan"}};
inline constexpr Option<Patterns> mpi_include{{"sources", "mpi.include", ValueType::patterns, "", "Show only these MPI calls. Implies profile.mpi.", &need::mpi_wrappers}};
inline constexpr Option<Patterns> mpi_exclude{{"sources", "mpi.exclude", ValueType::patterns, "", "Hide these MPI calls. Implies profile.mpi.", &need::mpi_wrappers}};
inline constexpr Option<bool> mpi_message_size{{"sources", "mpi.message.size", ValueType::flag, "false", "Count the bytes of MPI calls. Implies profile.mpi.", &need::mpi_wrappers}};
inline constexpr Option<bool> mpi_message_count{{"sources", "mpi.message.count", ValueType::flag, "false", "Count the messages of MPI calls. Implies profile.mpi.", &need::mpi_wrappers}};
inline constexpr Option<bool> mpi_sites{{"sources", "mpi.sites", ValueType::flag, "false", "Tell MPI calls apart by the line that made them. Implies profile.mpi.", &need::mpi_wrappers}};
inline constexpr Option<bool> mpi_nan{{"sources", "mpi.nan", ValueType::flag, "false", "Find the rank and line that first passed a NaN to MPI. Implies profile.mpi, and with no channel runtime-profile.", &need::mpi_wrappers, {}, {}, nullptr, "runtime-profile"}};
}  // namespace option
// clang-format on

extern "C" [[gnu::weak, gnu::visibility("default")]] const Source ranklap_mpi_source_v1;

inline void show_mpi_calls(View& view, const Settings& settings) {
  view.filter.include_mpi = settings[option::mpi_include];
  view.filter.exclude_mpi = settings[option::mpi_exclude];
  view.shows_call_sites = settings[option::mpi_sites];
}

inline void show_only_mpi(View& view, const Settings& /*settings*/) {
  view.filter.hidden_kinds = ~(1U << static_cast<unsigned>(RegionKind::mpi));
}

constexpr void add_mpi_calls(Registry& registry) {
  registry.add_options(option::profile_mpi, option::mpi_include, option::mpi_exclude,
                       option::mpi_message_size, option::mpi_message_count, option::mpi_sites,
                       option::mpi_nan);
  registry.sources.add({&ranklap_mpi_source_v1, "ranklap_mpi_source_v1", &need::mpi_wrappers,
                        &option::profile_mpi, RegionKind::mpi});
  registry.view_rules.add(show_mpi_calls);
  ChannelType& type = registry.add_channel("mpi-report", "file|filter|sources|table",
                                           "Prints the same table for MPI calls alone.");
  type.needs = &need::mpi_wrappers;
  type.implies = &option::profile_mpi;
  type.default_output = "stderr";
  type.render = render_runtime_report;
  type.adjust_view = show_only_mpi;
}
RANKLAP_DETAIL_REGISTER_FEATURE(add_mpi_calls)

}  // namespace ranklap::detail
