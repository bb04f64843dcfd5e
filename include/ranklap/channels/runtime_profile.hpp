// runtime-profile: the JSON profile.
#pragma once

#include <string>

#include <ranklap/channels/channel.hpp>
#include <ranklap/output/profile_json.hpp>

namespace ranklap::detail {

inline std::string render_runtime_profile(const Profile& profile, const Options& /*options*/) {
  return profile_json(profile);
}

}  // namespace ranklap::detail
