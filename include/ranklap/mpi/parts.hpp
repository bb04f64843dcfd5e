// What a flush merges: one profile for each report, since each has its own filter.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/channels/table.hpp>
#include <ranklap/profile/codec.hpp>
#include <ranklap/profile/merge.hpp>

namespace ranklap::detail {

// It carries its channel's settings, so that a rank without that channel can still write it.
struct Part {
  std::string key;
  std::string channel;
  Options options;
  OwnFiles own_files;  // earlier versions of the report, which the writer may replace
  Profile profile;
};

template <class Archive>
void fields(Archive& archive, Part& part) {
  archive(part.key, part.channel, part.options, part.own_files, part.profile);
}

inline Part* find_part(std::vector<Part>& parts, const std::string& key) {
  const auto found =
      std::find_if(parts.begin(), parts.end(), [&](const Part& part) { return part.key == key; });
  return found == parts.end() ? nullptr : &*found;
}

// False, with nothing merged, if the bytes are not sound parts from other ranks.
[[nodiscard]] inline bool merge_packed(std::vector<Part>& parts, std::string_view packed) {
  std::vector<Part> theirs;
  if (!decode(packed, theirs)) return false;
  for (const Part& part : theirs) {
    const ChannelType* type = find_channel_type(part.channel);
    const Part* mine = find_part(parts, part.key);
    if (type == nullptr || type->render == nullptr || !is_sound(part.profile) ||
        find_part(theirs, part.key) != &part ||
        (mine != nullptr && shares_ranks(mine->profile, part.profile))) {
      return false;
    }
  }
  for (Part& part : theirs) {
    Part* mine = find_part(parts, part.key);
    if (mine == nullptr) {
      parts.push_back(std::move(part));
      continue;
    }
    merge_into(mine->profile, part.profile);
    for (const FileStamp stamp : part.own_files) remember(mine->own_files, stamp);
  }
  return true;
}

}  // namespace ranklap::detail
