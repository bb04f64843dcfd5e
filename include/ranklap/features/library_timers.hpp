// Registers the bridges of src/bridges/, which turn other libraries' timers into regions.
#pragma once

#include <ranklap/channels/channel.hpp>

namespace ranklap::detail {

// clang-format off
namespace need {
inline constexpr Need gptl_bridge{"its bridge. Give the option to `ranklap run`, or link ranklap::gptl.", "ranklap::gptl or `ranklap run`"};
inline constexpr Need esmf_bridge{"its bridge. Give the option to `ranklap run`, or link ranklap::esmf.", "ranklap::esmf or `ranklap run`"};
inline constexpr Need drhook_bridge{"its bridge. Give the option to `ranklap run`, or link ranklap::drhook.", "ranklap::drhook or `ranklap run`"};
inline constexpr Need petsc_bridge{"its bridge. Give the option to `ranklap run`, or link ranklap::petsc.", "ranklap::petsc or `ranklap run`"};
}  // namespace need

namespace option {
inline constexpr Option<bool> profile_gptl{{"sources", "profile.gptl", ValueType::flag, "false", "Show GPTL's timers as regions.", &need::gptl_bridge}};
inline constexpr Option<bool> profile_drhook{{"sources", "profile.drhook", ValueType::flag, "false", "Show DrHook's routines as regions. Set DR_HOOK=1 too.", &need::drhook_bridge}};
inline constexpr Option<bool> profile_esmf{{"sources", "profile.esmf", ValueType::flag, "false", "Show ESMF's regions and its components' phases as regions.", &need::esmf_bridge}};
inline constexpr Option<bool> profile_petsc{{"sources", "profile.petsc", ValueType::flag, "false", "Show PETSc's events as regions.", &need::petsc_bridge}};
}  // namespace option
// clang-format on

extern "C" {
[[gnu::weak, gnu::visibility("default")]] extern const Source ranklap_gptl_source_v1;
[[gnu::weak, gnu::visibility("default")]] extern const Source ranklap_drhook_source_v1;
[[gnu::weak, gnu::visibility("default")]] extern const Source ranklap_esmf_source_v1;
[[gnu::weak, gnu::visibility("default")]] extern const Source ranklap_petsc_source_v1;
}

constexpr void add_library_timers(Registry& registry) {
  const auto add = [&](const Option<bool>& flag, RegionKind kind, const Source* linked,
                       const char* symbol) {
    registry.add_options(flag);
    registry.sources.add({linked, symbol, flag.needs, &flag, kind});
    registry.automatic_flags.add(&flag);
    registry.early_flags.add(&flag);  // A bridge does nothing until the runtime has started.
  };
  add(option::profile_gptl, RegionKind::gptl, &ranklap_gptl_source_v1, "ranklap_gptl_source_v1");
  add(option::profile_drhook, RegionKind::drhook, &ranklap_drhook_source_v1,
      "ranklap_drhook_source_v1");
  add(option::profile_esmf, RegionKind::esmf, &ranklap_esmf_source_v1, "ranklap_esmf_source_v1");
  add(option::profile_petsc, RegionKind::petsc, &ranklap_petsc_source_v1,
      "ranklap_petsc_source_v1");
}
RANKLAP_DETAIL_REGISTER_FEATURE(add_library_timers)

}  // namespace ranklap::detail
