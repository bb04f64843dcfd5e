// runtime-profile writes the JSON profile, or Hatchet's format if output.format asks for it.
#pragma once

#include <string>

#include <ranklap/channels/channel.hpp>
#include <ranklap/features/hatchet/json.hpp>
#include <ranklap/output/profile_json.hpp>

namespace ranklap::detail {

inline bool asks_for_hatchet(const Settings& settings) {
  return is_one_of(settings.output_format, "hatchet|json-split");
}

inline void keep_each_rank_for_hatchet(View& view, const Settings& settings) {
  view.per_rank = view.per_rank || asks_for_hatchet(settings);
}

inline std::string render_runtime_profile(const Profile& profile, const Settings& settings) {
  return asks_for_hatchet(settings) ? profile_json_split(profile) : profile_json(profile);
}

}  // namespace ranklap::detail
