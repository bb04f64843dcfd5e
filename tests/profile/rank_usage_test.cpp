#include <doctest/doctest.h>

#include <ranklap/features/usage/rank_usage.hpp>

namespace {

using namespace ranklap::detail;

constexpr ranklap::Nanoseconds second = 1'000'000'000;

// In 10 s, a thread ran for 4 s and was queued for 1 s. Returns the profile's queued and asleep.
std::pair<double, double> seconds_lost_with(const char* stat_of_host) {
  RankReading start{{{1, 0, 0}}};
  start.host = HostTicks::in("cpu  100 0 0 50 0 0 0 7 0 0\ncpu0 1 2");
  RankReading end{{{1, 4 * second, second}}, 10 * second, 4 * second};
  end.host = HostTicks::in(stat_of_host);
  RankUsage usage;
  usage.add(start, end);
  ranklap::Profile profile;
  profile.ranks = {0};
  profile.wall_ns.max = 10 * second;
  usage.add_to(profile, false);
  return {profile.rank_usage.at("queued").value.sum / 1e9,
          profile.rank_usage.at("asleep").value.sum / 1e9};
}

TEST_CASE("the time that a hypervisor takes is a wait for a core, and no sleep") {
  CHECK(seconds_lost_with("cpu  700 50 150 999 3 0 0 7 0 0") == std::pair{1.0, 5.0});
  CHECK(seconds_lost_with("cpu  700 50 150 999 3 0 0 408 0 0") == std::pair{3.0, 3.0});
  CHECK(seconds_lost_with("cpu  700 50 150 999 3 0 0 99999 0 0") == std::pair{6.0, 0.0});
  CHECK(seconds_lost_with("") == std::pair{1.0, 5.0});
}

}  // namespace
