// Registers the NVTX tool of sources/nvtx_tool.hpp as a source.
#pragma once

#include <ranklap/channels/channel.hpp>

namespace ranklap::detail {

namespace need {
inline constexpr Need nvtx_tool{"the NVTX tool. Start the program with `ranklap run`.",
                                "`ranklap run`"};
}  // namespace need

// clang-format off
namespace option {
inline constexpr Option<bool> profile_nvtx{{"sources", "profile.nvtx", ValueType::flag, "false", "Show the program's own NVTX ranges as regions.", &need::nvtx_tool}};
}  // namespace option
// clang-format on

extern "C" [[gnu::weak, gnu::visibility("default")]] const Source ranklap_nvtx_source_v1;

inline const Source* find_nvtx_source() {
  return find_source(&ranklap_nvtx_source_v1, "ranklap_nvtx_source_v1");
}

inline void show_nvtx_ranges(View& view, const Settings& settings) {
  if (!settings[option::profile_nvtx]) view.filter.hide(RegionKind::nvtx);
}

constexpr void add_nvtx_ranges(Registry& registry) {
  registry.add_options(option::profile_nvtx);
  registry.sources.add({find_nvtx_source, &need::nvtx_tool});
  registry.view_rules.add(show_nvtx_ranges);
}
RANKLAP_DETAIL_REGISTER_FEATURE(add_nvtx_ranges)

}  // namespace ranklap::detail
