#include <doctest/doctest.h>

#include <ranklap/base/utf8.hpp>
#include <ranklap/profile/check.hpp>
#include <ranklap/profile/codec.hpp>

#include "profile/random_profile.hpp"

namespace {

using namespace ranklap::detail;
using ranklap::Profile;
using ranklap::Region;

std::vector<Profile> random_ranks(std::mt19937& random) {
  std::vector<Profile> profiles;
  for (int rank = 0, end = 2 + static_cast<int>(random() % 30); rank < end;
       rank += 1 + static_cast<int>(random() % 3)) {
    profiles.push_back(random_profile(rank, random));
  }
  return profiles;
}

Profile merged_in_order(const std::vector<Profile>& profiles) {
  Profile all;
  for (const Profile& profile : profiles) merge_into(all, profile);
  finish_merge(all);
  return all;
}

using ByPath = std::map<std::vector<std::string>, const Region*>;

ByPath by_path(const Profile& profile) {
  ByPath found;
  std::vector<std::vector<std::string>> paths;
  for (const Region& region : profile.regions) {
    paths.push_back(region.parent < 0 ? std::vector<std::string>{}
                                      : paths.at(static_cast<std::size_t>(region.parent)));
    paths.back().push_back(region.full_name());
    REQUIRE(found.emplace(paths.back(), &region).second);
  }
  return found;
}

TEST_CASE("a merge has every rank's paths, with statistics over the ranks that entered each") {
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random{seed};
    const std::vector<Profile> profiles = random_ranks(random);
    std::map<std::vector<std::string>, std::vector<const Region*>> expected;
    for (const Profile& profile : profiles) {
      for (const auto& [path, region] : by_path(profile)) expected[path].push_back(region);
    }
    const Profile all = merged_in_order(profiles);
    const ByPath merged = by_path(all);
    REQUIRE(merged.size() == expected.size());
    for (const auto& [path, own] : expected) {
      const auto faster = [](const Region* a, const Region* b) {
        return a->inclusive_ns.max < b->inclusive_ns.max;
      };
      const Region& region = *merged.at(path);
      double sum = 0;
      for (const Region* each : own) sum += each->inclusive_ns.sum;
      CHECK(region.rank_count == static_cast<int>(own.size()));
      CHECK(region.inclusive_ns.sum == sum);
      // Both algorithms give the first of equals, which is the lowest rank.
      CHECK(region.inclusive_ns.max_rank ==
            (*std::max_element(own.begin(), own.end(), faster))->first_rank);
      CHECK(region.inclusive_ns.min_rank ==
            (*std::min_element(own.begin(), own.end(), faster))->first_rank);
    }
  }
}

TEST_CASE("merging in any order and grouping, through messages, gives the same profile") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    std::mt19937 random{seed};
    std::vector<Profile> profiles = random_ranks(random);
    const std::string expected = encode(merged_in_order(profiles));
    while (profiles.size() > 1) {
      std::shuffle(profiles.begin(), profiles.end(), random);
      Profile received;
      REQUIRE(decode(encode(profiles.back()), received));
      REQUIRE(is_well_formed(received));
      profiles.pop_back();
      merge_into(profiles.front(), received);
    }
    finish_merge(profiles.front());
    CHECK(encode(profiles.front()) == expected);
  }
}

TEST_CASE("a region shows its full name exactly if a sibling on any rank has its short name") {
  int full_names = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random{seed};
    std::vector<Profile> profiles = random_ranks(random);
    for (Profile& profile : profiles) finish_merge(profile);  // Each rank's own file is finished.
    const Profile all = merged_in_order(profiles);
    for (const Region& region : all.regions) {
      const bool is_shared =
          std::any_of(all.regions.begin(), all.regions.end(), [&](const Region& other) {
            return &other != &region && other.parent == region.parent &&
                   other.short_name() == region.short_name();
          });
      CHECK(region.name == (is_shared ? region.full_name() : region.short_name()));
      full_names += region.shows_full_name ? 1 : 0;
    }
  }
  CHECK(full_names > 0);
}

TEST_CASE("metadata that the ranks disagree on keeps the lowest rank's value, and is marked") {
  std::mt19937 random{1};
  Profile high = random_profile(5, random);
  Profile low = random_profile(2, random);
  high.metadata = {{"same", "x"}, {"differs", "five"}, {"lone", "five"}};
  low.metadata = {{"same", "x"}, {"differs", "two"}};
  merge_into(high, low);
  CHECK(high.metadata.at("differs") == "two");
  CHECK(high.metadata_varies == std::map<std::string, int>{{"differs", 2}, {"lone", 5}});
}

TEST_CASE("numbers of every length survive a message, at its start and at its end") {
  std::mt19937_64 random{2};
  for (int round = 0; round < 1000; ++round) {
    std::vector<std::uint64_t> sent(1 + random() % 8);
    for (std::uint64_t& number : sent) number = random() >> random() % 64;
    std::vector<std::uint64_t> received;
    REQUIRE(decode(encode(sent), received));
    CHECK(received == sent);
  }
}

TEST_CASE("a cut or lengthened message is refused") {
  std::mt19937 random{3};
  const std::string bytes = encode(merged_in_order(random_ranks(random)));
  Profile profile;
  for (std::size_t size = 0; size < bytes.size(); size += 7)
    CHECK_FALSE(decode(bytes.substr(0, size), profile));
  CHECK_FALSE(decode(bytes + "x", profile));
}

TEST_CASE("valid UTF-8 is unchanged, and any other byte becomes text") {
  CHECK(valid_utf8("a\xc3\xa9\xe6\xb5\xb7\xf0\x9f\x8c\x8a\n") ==
        "a\xc3\xa9\xe6\xb5\xb7\xf0\x9f\x8c\x8a\n");
  CHECK(valid_utf8("\xff|\xc3|\xc0\xaf|\xed\xa0\x80|\xe6\xb5") ==
        R"(\xff|\xc3|\xc0\xaf|\xed\xa0\x80|\xe6\xb5)");
  CHECK(printable("\x1b[0m\t\xc2\x9b\xe2\x80\xae") == "\\x1b[0m\\t\\u009b\\u202e");
}

TEST_CASE("any number reads as printf would write it") {
  std::mt19937_64 random{1};
  for (int i = 0; i < 10'000; ++i) {
    const std::uint64_t bits = random() >> random() % 64;
    const auto number = static_cast<std::int64_t>(i % 2 == 0 ? bits : ~bits);
    CHECK(concat({bits, " ", number}) == std::to_string(bits) + " " + std::to_string(number));
    const double sixty_fourths =
        static_cast<double>(number % (1LL << 36)) / 64;  // exact in six places
    CHECK(fixed(sixty_fourths, 6) == std::to_string(sixty_fourths));
  }
  CHECK(concat({INT64_MIN}) == "-9223372036854775808");
  CHECK(fixed(-1.7e307, 1).size() == 311);
}

TEST_CASE("numbers and ranks read as people write them") {
  CHECK(fixed(0.0456, 3) == "0.046");
  CHECK(fixed(-0.0001, 2) == "0.00");
  CHECK(fixed(1e20, 0) == "100000000000000000000");
  CHECK(ranges_text({0, 1, 2, 5, 7, 8}) == "0-2,5,7-8");
  CHECK(ranges_text({0, 2, 4}, 2) == "0,2,...");
}

}  // namespace
