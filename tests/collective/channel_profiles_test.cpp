// Tests merging straight from another rank's message.
#include <doctest/doctest.h>

#include <ranklap/collective/messages.hpp>
#include <ranklap/features/list.hpp>
#include <ranklap/runtime/channel_profiles.hpp>

#include "profile/random_profile.hpp"

namespace {

using namespace ranklap::detail;

std::vector<ChannelProfile> profiles_of(int rank, std::mt19937& random) {
  std::vector<ChannelProfile> profiles{
      {"key", "runtime-report", {}, {}, random_profile(rank, random)}};
  for (ranklap::Region& region : profiles.front().profile.regions) {
    if (random() % 3 == 0) region.counters["sent"] = measure_of("bytes", rank, rank);
    if (random() % 3 == 0) region.per_rank.clear();
  }
  return profiles;
}

TEST_CASE("a message merges as the profile in it would, also into a rank without that channel") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    std::mt19937 random{seed};
    std::vector<ChannelProfile> profiles;
    ranklap::Profile expected;
    for (int rank = 0; rank < 4; ++rank) {
      const std::vector<ChannelProfile> theirs = profiles_of(rank, random);
      merge_into(expected, theirs.front().profile);
      REQUIRE(merge_packed(all_features, profiles, {codec_version, encode(theirs)}));
    }
    REQUIRE(profiles.size() == 1);
    CHECK(encode(profiles.front().profile) == encode(expected));
  }
}

TEST_CASE("a message whose last region is malformed or cut changes nothing") {
  std::mt19937 random{1};
  std::vector<ChannelProfile> profiles = profiles_of(0, random);
  const std::string before = encode(profiles);
  std::vector<ChannelProfile> theirs = profiles_of(1, random);
  std::vector<ranklap::Region>& regions = theirs.front().profile.regions;
  regions.emplace_back().rank_count = 1;
  const std::string sound = encode(theirs);
  regions.back().parent = static_cast<int>(regions.size());

  CHECK_FALSE(merge_packed(all_features, profiles, {codec_version, encode(theirs)}));
  CHECK_FALSE(
      merge_packed(all_features, profiles, {codec_version, sound.substr(0, sound.size() - 1)}));
  CHECK(encode(profiles) == before);
  CHECK(merge_packed(all_features, profiles, {codec_version, sound}));
}

TEST_CASE("a message keeps its version, and one without a version is of ranklap 0.1") {
  for (const int version : {1, codec_version, codec_version + 1, 255}) {
    FlushMessage sent;
    sent.payload = version_prefix(version) + "data";
    const std::optional<FlushMessage> received = read_message({3, encode(sent)});
    REQUIRE(received);
    CHECK(split_version(received->payload).version == version);
    CHECK(split_version(received->payload).bytes == "data");
  }
  CHECK(version_prefix(1).empty());
  CHECK(split_version(FlushMessage{}.payload).version == codec_version);
}

}  // namespace
