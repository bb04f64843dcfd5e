// Tests the estimates of overhead= on calls whose lengths are made up, so that no clock is
// involved.
#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <functional>
#include <random>

#include <ranklap/profile/build.hpp>

namespace {

using namespace ranklap::detail;

using Workload = std::function<Ticks(std::uint64_t call, std::mt19937& random)>;

constexpr std::uint64_t calls = 1'000'000;
constexpr Ticks read_cost = 20;

// The tree has a root, a region in it, and two children of that.
struct Tree {
  Tree() {
    for (std::uint32_t i = 0; i < nodes.size(); ++i) {
      names[i].text = &"rpab"[i];
      names[i].size = 1;
      nodes[i].name = &names[i];
      nodes[i].index = i;
      nodes[i].depth = std::min(i, 2U);
      nodes[i].parent = &nodes[i > 1 ? 1 : 0];
    }
  }

  std::array<StoredName, 4> names{};
  std::array<PathNode, 4> nodes{};
};

// A tick is a nanosecond.
ranklap::Profile profile_of(LaneSample lane, Ticks wall, Ticks idle = 0) {
  Snapshot snapshot;
  snapshot.lanes.push_back(std::move(lane));
  snapshot.ticks = wall;
  count_untimed_calls_as_open_for(snapshot, idle);
  ranklap::Profile profile;
  ProfileBuilder{profile, View{}, RankContext{0, "", 1, 0, 2 * read_cost}}.build(snapshot);
  return profile;
}

struct Run {
  ranklap::Region region;
  double truth = 0;
  double share_timed = 0;
};

Run run(const Workload& length_of, unsigned seed) {
  std::mt19937 random{seed};
  const Tree tree;
  Run result;
  Sampler sampler;
  PathSample path{&tree.nodes[1], calls};
  ExtraSample extra;
  const auto began = static_cast<Ticks>(random());
  Ticks now = began;
  std::uint32_t to_skip = 0;
  for (std::uint64_t call = 0; call < calls; ++call) {
    Ticks took = length_of(call, random);
    result.truth += static_cast<double>(took);
    if (to_skip > 0) {
      --to_skip;
      ++extra.untimed_calls;
    } else {
      path.ticks += took;
      to_skip = sampler.record(now, took, call + 1, {0.01, read_cost, read_cost});
    }
    now += took + 100 + static_cast<Ticks>(random() % 16);
  }
  extra.sums = sampler.sums();
  result.region = profile_of({{{}, path}, {{1, extra}}, 0, {}}, now - began).regions.at(0);
  result.share_timed = 1 - static_cast<double>(extra.untimed_calls) / calls;
  return result;
}

TEST_CASE("an estimate is within 5% and three standard errors, whatever the calls' pattern") {
  const std::pair<std::string, Workload> workloads[] = {
      {"constant", [](auto, auto&) { return 300; }},
      {"period 2", [](auto call, auto&) { return call % 2 == 0 ? 100 : 600; }},
      {"period 64", [](auto call, auto&) { return call % 64 == 0 ? 8000 : 200; }},
      {"one in 10", [](auto, auto& random) { return random() % 10 == 0 ? 2000 : 100; }},
      {"one in 1000", [](auto, auto& random) { return random() % 1000 == 0 ? 100'000 : 200; }},
      {"slow at the end", [](auto call, auto&) { return call < calls / 10 * 9 ? 200 : 2000; }}};
  for (const auto& workload : workloads) {
    for (unsigned seed = 0; seed < 4; ++seed) {
      CAPTURE(workload.first);
      CAPTURE(seed);
      const Run result = run(workload.second, seed);
      const double error = std::fabs(result.region.inclusive_ns.sum - result.truth);
      // Calls that vary as much as "one in 1000" must all be timed to reach the target error.
      const bool is_sampled = workload.first != "one in 1000";
      CHECK((result.share_timed < 1) == is_sampled);
      CHECK(result.region.estimated == is_sampled);
      CHECK(result.region.calls.sum == calls);
      CHECK(error < 0.05 * result.truth);
      CHECK(error <= 3 * static_cast<double>(result.region.error_ns));
    }
  }
}

TEST_CASE("timing short calls costs about the budget, and long calls are all timed") {
  const Run short_calls = run([](auto, auto&) { return 400; }, 1);
  CHECK(short_calls.share_timed * 2 * read_cost / 400 ==
        doctest::Approx(0.01).scale(0).epsilon(0.25));
  const Run long_calls = run([](auto, auto&) { return 5000; }, 1);
  CHECK(long_calls.share_timed == 1);
  CHECK_FALSE(long_calls.region.estimated);
}

TEST_CASE("two calls that are held up for long are not scaled up") {
  for (unsigned seed = 0; seed < 16; ++seed) {
    const Run result = run(
        [](auto call, auto&) { return call == 10'000 || call == 16'000 ? 50'000'000 : 300; }, seed);
    CHECK(result.region.estimated);
    CHECK(result.region.inclusive_ns.sum < 1.02 * result.truth);
    CHECK(result.region.inclusive_ns.sum > 0.98 * 300 * calls);  // the two may have gone untimed
  }
}

// These are ten untimed calls, for which the sample says 100 ticks each.
const ExtraSample ten_untimed{10, {10, 1000, 0}};

TEST_CASE("estimates that overshoot are scaled down together, and their errors say so") {
  const Tree tree;
  const ranklap::Profile siblings = profile_of(
      {{{}, {&tree.nodes[1], 1, 1200}, {&tree.nodes[2], 11, 100}, {&tree.nodes[3], 11, 100}},
       {{2, ten_untimed}, {3, ten_untimed}},
       0,
       {}},
      5000);
  CHECK(siblings.regions[0].self_ns.max == 0);
  for (const ranklap::Region& child : {siblings.regions[1], siblings.regions[2]}) {
    CHECK(child.inclusive_ns.max == 600);
    CHECK(child.error_ns >= 500);
  }
  const ranklap::Profile root =
      profile_of({{{}, {&tree.nodes[1], 11, 100}}, {{1, ten_untimed}}, 0, {}}, 700);
  CHECK(root.regions[0].inclusive_ns.max == 700);
}

TEST_CASE("an untimed call that hangs counts for as long as nothing has moved") {
  const Tree tree;
  PathSample hanging{&tree.nodes[1], 11, 100};
  hanging.open_for = 0;
  const ranklap::Profile profile =
      profile_of({{{}, hanging}, {{1, ten_untimed}}, 1, {}}, 90'000, 50'000);
  CHECK(profile.stacks.at(0).frames.at(0).open_ns == 50'000);
  CHECK(profile.regions[0].inclusive_ns.max == 51'100);
}

}  // namespace
