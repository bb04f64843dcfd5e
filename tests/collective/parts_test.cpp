// Tests merging straight from another rank's message.
#include <doctest/doctest.h>

#include <ranklap/collective/messages.hpp>
#include <ranklap/runtime/report_parts.hpp>

#include "profile/random_profile.hpp"

namespace {

using namespace ranklap::detail;

std::vector<Part> parts_of(int rank, std::mt19937& random) {
  std::vector<Part> parts{{"key", "runtime-report", {}, {}, random_profile(rank, random)}};
  for (ranklap::Region& region : parts.front().profile.regions) {
    if (random() % 3 == 0) region.counters["sent"] = measure_of("bytes", rank, rank);
    if (random() % 3 == 0) region.per_rank.clear();
  }
  return parts;
}

TEST_CASE("a message merges as the profile in it would, also into a rank that has no such part") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    std::mt19937 random{seed};
    std::vector<Part> parts;
    ranklap::Profile expected;
    for (int rank = 0; rank < 4; ++rank) {
      const std::vector<Part> theirs = parts_of(rank, random);
      merge_into(expected, theirs.front().profile);
      REQUIRE(merge_packed(parts, {codec_version, encode(theirs)}));
    }
    REQUIRE(parts.size() == 1);
    CHECK(encode(parts.front().profile) == encode(expected));
  }
}

TEST_CASE("a message whose last region is malformed or cut changes nothing") {
  std::mt19937 random{1};
  std::vector<Part> parts = parts_of(0, random);
  const std::string before = encode(parts);
  std::vector<Part> theirs = parts_of(1, random);
  std::vector<ranklap::Region>& regions = theirs.front().profile.regions;
  regions.emplace_back().rank_count = 1;
  const std::string sound = encode(theirs);
  regions.back().parent = static_cast<int>(regions.size());

  CHECK_FALSE(merge_packed(parts, {codec_version, encode(theirs)}));
  CHECK_FALSE(merge_packed(parts, {codec_version, sound.substr(0, sound.size() - 1)}));
  CHECK(encode(parts) == before);
  CHECK(merge_packed(parts, {codec_version, sound}));
}

TEST_CASE("data in the encoding of ranklap 0.1 merges, with the only rule that it knew") {
  std::mt19937 random{1};
  std::vector<Part> theirs = parts_of(1, random);
  theirs.front().profile.measures = {{"peak", rank_measure("bytes", 7, 1, ranklap::Rule::sum)}};
  Encoder encoder{1};
  encoder(theirs);
  const std::string bytes = std::move(encoder).take();

  std::vector<Part> parts;
  CHECK_FALSE(merge_packed(parts, {codec_version, bytes}));
  REQUIRE(merge_packed(parts, split_version(bytes)));
  const ranklap::Measure& peak = parts.front().profile.measures.at("peak");
  CHECK(peak.value.max == 7);
  CHECK(peak.rule == ranklap::Rule::max);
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
