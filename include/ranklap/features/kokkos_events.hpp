// Registers the Kokkos tool of sources/kokkos_tool.hpp as a source.
#pragma once

#include <ranklap/channels/channel.hpp>

namespace ranklap::detail {

namespace need {
inline constexpr Need kokkos_tool{
    "the Kokkos tool, which this program lacks. Link ranklap::kokkos, or start it with `ranklap "
    "run`.",
    "ranklap::kokkos or `ranklap run`"};
}  // namespace need

// clang-format off
namespace option {
inline constexpr Option<bool> kokkos_fence{{"process", "kokkos.fence", ValueType::flag, "false", "Fence around each Kokkos kernel, so that its time is the kernel's and not its launch's.", &need::kokkos_tool}};

inline constexpr Option<bool> profile_kokkos{{"sources", "profile.kokkos", ValueType::flag, "false", "Show Kokkos kernels, regions, fences and copies as regions.", &need::kokkos_tool}};
}  // namespace option
// clang-format on

extern "C" [[gnu::weak, gnu::visibility("default")]] const Source ranklap_kokkos_source_v1;

constexpr void add_kokkos_events(Registry& registry) {
  registry.add_options(option::kokkos_fence, option::profile_kokkos);
  registry.sources.add({&ranklap_kokkos_source_v1, "ranklap_kokkos_source_v1", &need::kokkos_tool,
                        &option::profile_kokkos, RegionKind::kokkos});
  // A channel that starts by itself shows these regions if another has them recorded.
  registry.automatic_flags.add(&option::profile_kokkos);
}
RANKLAP_DETAIL_REGISTER_FEATURE(add_kokkos_events)

}  // namespace ranklap::detail
