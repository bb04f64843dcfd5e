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

bool merges(std::vector<ChannelProfile>& profiles, std::string_view bytes) {
  Decoder decoder{bytes};
  return merge_packed(all_features, profiles, decoder);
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
      REQUIRE(merges(profiles, encode(theirs)));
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

  CHECK_FALSE(merges(profiles, encode(theirs)));
  CHECK_FALSE(merges(profiles, sound.substr(0, sound.size() - 1)));
  CHECK(encode(profiles) == before);
  CHECK(merges(profiles, sound));
}

TEST_CASE("an offer keeps its size, an ask its room, and data the number that users see") {
  using Kind = FlushMessage::Kind;
  for (const Kind kind : {Kind::offer, Kind::ask, Kind::data}) {
    FlushMessage sent{kind};
    sent.data_size = 1000;
    sent.room = 200;
    sent.shown_flush = 3;
    const std::optional<FlushMessage> received = read_message({3, encode(sent)});
    REQUIRE(received);
    CHECK(received->data_size == (kind == Kind::offer ? 1000 : 0));
    CHECK(received->room == (kind == Kind::ask ? 200 : 0));
    CHECK(received->shown_flush == (kind == Kind::data ? 3 : 0));
  }
}

}  // namespace
