#include <doctest/doctest.h>

#include <ranklap/profile/check.hpp>
#include <ranklap/profile/codec.hpp>
#include <ranklap/profile/merge_samples.hpp>
#include <ranklap/profile/shorten.hpp>

#include "profile/random_profile.hpp"

namespace {

using namespace ranklap::detail;
using ranklap::Profile;

Profile many_ranks(std::mt19937& random, std::uint64_t& count) {
  Profile all;
  for (int rank = 0; rank < 20; ++rank) {
    const Profile own = random_profile(rank, random);
    count += total_samples(own).count;
    merge_into(all, own);
  }
  return all;
}

TEST_CASE("a merge keeps every sample, and has each address once in a region") {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random{seed};
    std::uint64_t count = 0;
    const Profile all = many_ranks(random, count);
    REQUIRE(count > 0);
    CHECK(total_samples(all).count == count);
    for (const ranklap::Region& region : all.regions) {
      for (std::size_t i = 1; i < region.samples.size(); ++i)
        CHECK(region.samples[i - 1].address < region.samples[i].address);
    }
  }
}

TEST_CASE("shortened samples keep their total, and the addresses with the most time") {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random{seed};
    std::uint64_t count = 0;
    Profile all = many_ranks(random, count);
    const ranklap::AddressSamples hottest{{9, 9}, 1000, 1'000'000'000};
    combine(all.code.outside_samples, {hottest});
    const std::size_t before = size_in_report(all);

    CHECK(shorten_samples(all, 10 * sample_size) > 0);

    CHECK(size_in_report(all) < before);
    CHECK(total_samples(all).count == count + hottest.count);
    CHECK(all.code.outside_samples.back().address == hottest.address);
    CHECK(is_well_formed(all));
  }
}

}  // namespace
