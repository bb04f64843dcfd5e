// runtime-profile writes the JSON profile.
#pragma once

#include <string>

#include <ranklap/channels/channel.hpp>
#include <ranklap/output/profile_json.hpp>

namespace ranklap::detail {

inline std::string render_runtime_profile(const Profile& profile, const Settings& /*settings*/) {
  return profile_json(profile);
}

constexpr void add_runtime_profile(Registry& registry) {
  ChannelType& type = registry.add_channel("runtime-profile", "file|filter|sources|profile",
                                           "Writes the JSON profile to %name%.profile.json.");
  type.default_output = "%name%.profile.json";
  type.render = render_runtime_profile;
}
RANKLAP_DETAIL_REGISTER_FEATURE(add_runtime_profile)

}  // namespace ranklap::detail
