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

constexpr void add_nvtx_ranges(Registry& registry) {
  registry.add_options(option::profile_nvtx);
  registry.sources.add({&ranklap_nvtx_source_v1, "ranklap_nvtx_source_v1", &need::nvtx_tool,
                        &option::profile_nvtx, RegionKind::nvtx});
}
RANKLAP_DETAIL_REGISTER_FEATURE(add_nvtx_ranges)

}  // namespace ranklap::detail
