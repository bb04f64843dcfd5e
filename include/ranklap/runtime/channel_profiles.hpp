// Packs and merges the data of a flush. There is one profile for each channel, since each channel
// has its own filter.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <ranklap/channels/channel.hpp>
#include <ranklap/profile/check.hpp>
#include <ranklap/profile/codec.hpp>
#include <ranklap/profile/merge.hpp>
#include <ranklap/profile/shorten.hpp>

namespace ranklap::detail {

// This is one channel's profile. It carries the channel's settings, so that a rank without that
// channel can still write the report.
struct ChannelProfile {
  std::string key;
  std::string channel;
  Settings settings;
  OwnFiles own_files;  // earlier versions of the report, which may be replaced
  Profile profile;
};

inline void fields(Encoder& encoder, Settings& settings) { encoder(settings.given()); }

inline void fields(Decoder& decoder, Settings& settings) {
  Settings::Given given;
  decoder(given);
  settings = Settings{given};
}

template <class Archive>
void fields_before_regions(Archive& archive, ChannelProfile& entry) {
  archive(entry.key, entry.channel, entry.settings, entry.own_files);
  fields_before_regions(archive, entry.profile);
}

inline void fields(Encoder& encoder, ChannelProfile& entry) {
  fields_before_regions(encoder, entry);
  encoder(entry.profile.regions);
}

// This is a profile from another rank. Its regions are checked but stay encoded in the message,
// since decoding them twice is quicker than allocating memory for them.
struct ReceivedProfile {
  ChannelProfile entry;
  std::string_view regions;
  int region_count = 0;
  bool is_valid = false;
};

inline void fields(Decoder& decoder, ReceivedProfile& received) {
  fields_before_regions(decoder, received.entry);
  const Profile& profile = received.entry.profile;
  received.is_valid = is_well_formed(profile);
  received.regions = decoder.each<Region>([&](const Region& region) {
    received.is_valid =
        received.is_valid && is_well_formed(profile, region, received.region_count++);
  });
}

inline ChannelProfile* find_by_key(std::vector<ChannelProfile>& profiles, const std::string& key) {
  for (ChannelProfile& entry : profiles) {
    if (entry.key == key) return &entry;
  }
  return nullptr;
}

// Merges another rank's message into `profiles`. Returns false, and merges nothing, if the message
// is malformed or holds ranks that have been merged already.
[[nodiscard]] inline bool merge_packed(const Registry& features,
                                       std::vector<ChannelProfile>& profiles, Decoder& decoder) {
  std::vector<ReceivedProfile> theirs;
  decoder(theirs);
  if (!decoder.finished()) return false;
  for (const ReceivedProfile& received : theirs) {
    const ChannelProfile& entry = received.entry;
    const ChannelType* type = features.find_channel(entry.channel);
    const ChannelProfile* mine = find_by_key(profiles, entry.key);
    if (type == nullptr || type->render == nullptr || !received.is_valid ||
        (mine != nullptr && shares_ranks(mine->profile, entry.profile))) {
      return false;
    }
    for (const ReceivedProfile* earlier = theirs.data(); earlier != &received; ++earlier) {
      if (earlier->entry.key == entry.key) return false;
    }
  }
  for (ReceivedProfile& received : theirs) {
    ChannelProfile* mine = find_by_key(profiles, received.entry.key);
    if (mine == nullptr) {
      mine = &profiles.emplace_back(std::move(received.entry));
    } else {
      merge_into(mine->profile, received.entry.profile);
      for (const FileStamp stamp : received.entry.own_files) remember(mine->own_files, stamp);
    }
    RegionMerger merger{mine->profile.regions};
    int left = received.region_count;
    const auto merge_regions = [&] {
      Decoder{received.regions}.each<Region>([&](const Region& region) {
        merger.add(region);
        --left;
      });
      thin_samples(mine->profile);
    };
    if (try_with_memory(merge_regions)) continue;
    const int rank = mine->profile.ranks.front();
    fit_profile(mine->profile, {size_in_report(mine->profile) / 2, Shortage::out_of_memory}, rank);
    mark_as_shortened(mine->profile, static_cast<std::uint64_t>(left), Shortage::out_of_memory,
                      rank);
  }
  return true;
}

}  // namespace ranklap::detail
