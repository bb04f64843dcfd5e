// hatchet-region-profile writes a row for each path and rank, in the format that Hatchet reads.
// With output.format, runtime-profile does too.
#pragma once

#include <string>

#include <ranklap/channels/channel.hpp>
#include <ranklap/features/hatchet/json.hpp>

namespace ranklap::detail {

// clang-format off
namespace option {
inline constexpr Option<std::string> output_format{{"profile", "output.format", ValueType::choice, "", "The file's format: json is ranklap's profile, and hatchet and json-split are Hatchet's format.", nullptr, "json|hatchet|json-split"}};
}  // namespace option
// clang-format on

inline bool asks_for_hatchet(const Settings& settings) {
  return is_one_of(settings[option::output_format], "hatchet|json-split");
}

inline void keep_each_rank_for_hatchet(View& view, const Settings& settings) {
  view.per_rank = view.per_rank || asks_for_hatchet(settings);
}

inline std::string render_in_chosen_format(const Profile& profile, const Settings& settings) {
  return asks_for_hatchet(settings) ? profile_json_split(profile) : profile_json(profile);
}

inline void keep_each_rank(View& view, const Settings& /*settings*/) { view.per_rank = true; }

inline std::string render_hatchet_region_profile(const Profile& profile, const Settings& settings) {
  const bool own_format = settings[option::output_format] == "json";
  return own_format ? profile_json(profile) : profile_json_split(profile);
}

constexpr void add_hatchet(Registry& registry) {
  registry.add_options(option::output_format);
  ChannelType& type = registry.add_channel(
      "hatchet-region-profile", "file|filter|sources|profile",
      "Writes each rank's times in Hatchet's json-split format to %name%.hatchet.json.");
  type.default_output = "%name%.hatchet.json";
  type.render = render_hatchet_region_profile;
  type.adjust_view = keep_each_rank;
  ChannelType& own_format = registry.channel_to_extend("runtime-profile");
  own_format.render = render_in_chosen_format;
  own_format.adjust_view = keep_each_rank_for_hatchet;
}
RANKLAP_DETAIL_REGISTER_FEATURE(add_hatchet)

}  // namespace ranklap::detail
