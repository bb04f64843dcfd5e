// Packs and merges the data of a flush. There is one profile for each channel, since each channel
// has its own filter.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <ranklap/channels/table.hpp>
#include <ranklap/collective/messages.hpp>
#include <ranklap/profile/codec.hpp>
#include <ranklap/profile/merge.hpp>

namespace ranklap::detail {

// A part is one channel's profile. It carries the channel's settings, so that a rank without that
// channel can still write the report.
struct Part {
  std::string key;
  std::string channel;
  Settings settings;
  OwnFiles own_files;  // These are earlier versions of the report, which may be replaced.
  Profile profile;
};

inline void fields(Encoder& encoder, Settings& settings) { encoder(settings.given()); }

inline void fields(Decoder& decoder, Settings& settings) {
  Settings::Given given;
  decoder(given);
  settings = Settings{given};
}

template <class Archive>
void fields_before_regions(Archive& archive, Part& part) {
  archive(part.key, part.channel, part.settings, part.own_files);
  fields_before_regions(archive, part.profile);
}

inline void fields(Encoder& encoder, Part& part) {
  fields_before_regions(encoder, part);
  encoder(part.profile.regions);
}

// This is a part from another rank. Its regions are checked but stay encoded in the message, since
// decoding them twice is quicker than allocating memory for them.
struct ReceivedPart {
  Part part;
  std::string_view regions;
  bool is_valid = false;
};

inline void fields(Decoder& decoder, ReceivedPart& received) {
  fields_before_regions(decoder, received.part);
  const Profile& profile = received.part.profile;
  received.is_valid = is_well_formed(profile);
  int index = 0;
  received.regions = decoder.each<Region>([&](const Region& region) {
    received.is_valid = received.is_valid && is_well_formed(profile, region, index++);
  });
}

inline Part* find_part(std::vector<Part>& parts, const std::string& key) {
  for (Part& part : parts) {
    if (part.key == key) return &part;
  }
  return nullptr;
}

// Merges another rank's message into `parts`. Returns false, and merges nothing, if the message is
// malformed or holds ranks that have been merged already.
[[nodiscard]] inline bool merge_packed(std::vector<Part>& parts, VersionedBytes packed) {
  std::vector<ReceivedPart> theirs;
  Decoder decoder{packed.bytes, packed.version};
  decoder(theirs);
  if (!decoder.finished()) return false;
  for (const ReceivedPart& received : theirs) {
    const Part& part = received.part;
    const ChannelType* type = find_channel_type(part.channel);
    const Part* mine = find_part(parts, part.key);
    if (type == nullptr || type->render == nullptr || !received.is_valid ||
        (mine != nullptr && shares_ranks(mine->profile, part.profile))) {
      return false;
    }
    for (const ReceivedPart* earlier = theirs.data(); earlier != &received; ++earlier) {
      if (earlier->part.key == part.key) return false;
    }
  }
  for (ReceivedPart& received : theirs) {
    Part* mine = find_part(parts, received.part.key);
    if (mine == nullptr) {
      mine = &parts.emplace_back(std::move(received.part));
    } else {
      merge_into(mine->profile, received.part.profile);
      for (const FileStamp stamp : received.part.own_files) remember(mine->own_files, stamp);
    }
    RegionMerger merger{mine->profile.regions};
    Decoder{received.regions, packed.version}.each<Region>(
        [&](const Region& region) { merger.add(region); });
  }
  return true;
}

}  // namespace ranklap::detail
