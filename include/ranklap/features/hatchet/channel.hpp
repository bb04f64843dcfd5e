// hatchet-region-profile writes a row for each path and rank, in the format that Hatchet reads.
#pragma once

#include <string>

#include <ranklap/channels/channel.hpp>
#include <ranklap/features/hatchet/json.hpp>

namespace ranklap::detail {

inline void keep_each_rank(View& view, const Settings& /*settings*/) { view.per_rank = true; }

inline std::string render_hatchet_region_profile(const Profile& profile, const Settings& settings) {
  const bool own_format = settings.output_format == "json";
  return own_format ? profile_json(profile) : profile_json_split(profile);
}

}  // namespace ranklap::detail
