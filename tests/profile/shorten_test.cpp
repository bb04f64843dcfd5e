// Tests shortening a profile that does not fit in memory.
#include <doctest/doctest.h>

#include <random>

#include <ranklap/profile/build.hpp>
#include <ranklap/profile/check.hpp>
#include <ranklap/profile/codec.hpp>
#include <ranklap/profile/short_snapshot.hpp>
#include <ranklap/profile/shorten.hpp>

namespace {

using namespace ranklap;
using namespace ranklap::detail;

// Returns a profile of one rank whose times add up, and whose names tell its regions apart.
Profile random_tree(std::mt19937& random) {
  Profile profile;
  profile.ranks = {0};
  profile.regions.resize(1 + random() % 300);
  for (std::size_t i = profile.regions.size(); i-- > 0;) {
    Region& region = profile.regions[i];
    region.name = std::to_string(i) + std::string(random() % 500, random() % 9 == 0 ? '\1' : 'x');
    region.parent = i == 0 ? no_parent : static_cast<int>(random() % i);
    region.rank_count = 1;
    region.self_ns = spread_of(static_cast<int>(random() % (2U << random() % 20)), 0);
    region.inclusive_ns = spread_of(region.inclusive_ns.max + region.self_ns.max, 0);
    region.per_rank = {{0, 1, region.inclusive_ns.max, region.self_ns.max}};
    if (i > 0)
      profile.regions[static_cast<std::size_t>(region.parent)].inclusive_ns.max +=
          region.inclusive_ns.max;
  }
  return profile;
}

TEST_CASE("a shortened profile fits, keeps the longest regions, adds up, and counts the rest") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    std::mt19937 random{seed};
    const Profile whole = random_tree(random);
    Profile profile = whole;
    const std::size_t room = 4000 + random() % size_in_report(whole);
    REQUIRE(fit_profile(profile, {room}, 0) <= room);
    REQUIRE(is_well_formed(profile));

    std::vector<bool> is_kept(whole.regions.size());
    Nanoseconds self = 0;
    Nanoseconds shortest_kept = INT64_MAX;
    for (const Region& region : profile.regions) {
      const std::size_t index = std::stoul(region.name);
      const Region& original = whole.regions[index];
      is_kept[index] = true;
      REQUIRE(region.inclusive_ns.max == original.inclusive_ns.max);
      REQUIRE(region.per_rank.front().self_ns == region.self_ns.max);
      if (index > 0)
        REQUIRE(std::stoi(profile.regions.at(static_cast<std::size_t>(region.parent)).name) ==
                original.parent);
      self += region.self_ns.max;
      shortest_kept = std::min(shortest_kept, region.inclusive_ns.max);
    }
    CHECK(self == whole.regions.front().inclusive_ns.max);
    for (std::size_t i = 0; i < is_kept.size(); ++i) {
      if (!is_kept[i]) REQUIRE(whole.regions[i].inclusive_ns.max <= shortest_kept * 5 / 4);
    }
    const std::size_t left_out = whole.regions.size() - profile.regions.size();
    CHECK((profile.problems.empty() ? 0 : profile.problems.front().count) == left_out);
  }
}

// This is a lane with a random call tree, whose last path is open.
struct RandomLane {
  explicit RandomLane(std::mt19937& random)
      : texts(2 + random() % 300), names(texts.size()), nodes(texts.size()) {
    LaneSample& lane = snapshot.lanes.emplace_back();
    lane.paths.resize(nodes.size());
    for (std::uint32_t i = 0; i < nodes.size(); ++i) {
      texts[i] = std::to_string(i);
      names[i].text = texts[i].c_str();
      names[i].size = static_cast<std::uint32_t>(texts[i].size());
      nodes[i].name = &names[i];
      nodes[i].index = i;
      if (i == 0) continue;
      nodes[i].parent = &nodes[random() % i];
      nodes[i].depth = nodes[i].up().depth + 1;
      lane.paths[i] = {&nodes[i], 1, static_cast<Ticks>(1 + random() % (2U << random() % 20))};
      lane.extras[i].counts[&names[0]] = i;
    }
    for (std::size_t i = nodes.size(); i-- > 1;) {
      if (nodes[i].depth > 1) lane.paths[lane.parent_of(i)].ticks += lane.paths[i].ticks;
    }
    lane.innermost = nodes.back().index;
    for (std::size_t i = lane.innermost; i != 0; i = lane.parent_of(i)) lane.paths[i].open_for = 1;
  }

  std::vector<std::string> texts;
  std::vector<StoredName> names;
  std::vector<PathNode> nodes;
  Snapshot snapshot;
};

Profile built_from(const Snapshot& snapshot) {
  Profile profile;
  profile.ranks = {0};
  ProfileBuilder{profile, View{}, RankContext{}}.build(snapshot);
  return profile;
}

TEST_CASE("a shortened snapshot keeps the stack, and its paths keep their parents and numbers") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    std::mt19937 random{seed};
    const RandomLane lane{random};
    const Profile whole = built_from(lane.snapshot);
    const std::size_t room = 20'000 + random() % size_in_report(whole);
    Snapshot cut = longest_paths_of(longest_paths_of(lane.snapshot, {2 * room}), {room});
    add_earlier(cut, lane.snapshot);
    const Profile profile = built_from(cut);

    CHECK(profile.regions.size() + cut.paths_left_out == whole.regions.size());
    CHECK(profile.regions.size() * region_size <= room);
    CHECK(encode(profile.stacks) == encode(whole.stacks));
    for (const Region& region : profile.regions) {
      const Region& original = whole.regions.at(std::stoul(region.name) - 1);
      REQUIRE(region.inclusive_ns.max == 2 * original.inclusive_ns.max);
      REQUIRE(region.counters.at("0").value.max == 2 * original.counters.at("0").value.max);
      const auto parent = static_cast<std::size_t>(region.parent);
      REQUIRE(original.parent == (region.parent == no_parent
                                      ? no_parent
                                      : std::stoi(profile.regions.at(parent).name) - 1));
    }
  }
}

TEST_CASE("a step that runs out of memory is run again with less room, and is told why") {
  std::vector<ReportRoom> rooms;
  within_memory({1'000'000}, [&](const ReportRoom& room) {
    rooms.push_back(room);
    if (room.bytes > 300'000) throw std::bad_alloc{};
  });
  REQUIRE(rooms.size() == 3);
  CHECK(rooms.front().cause == Shortage::max_memory);
  CHECK(rooms.back().cause == Shortage::out_of_memory);
}

TEST_CASE("loops lose their series first, and the metadata that identifies the run stays") {
  Profile profile;
  profile.metadata = {{"a", std::string(20'000, 'x')}, {"b", "short"}, {"program", "ocean"}};
  for (const char* name : {"first", "second"})
    profile.loops.push_back({name, 1, {}, {}, spread_of(9, 0), Series(20), 1});
  fit_profile(profile, {40'000}, 3);
  CHECK(profile.metadata == Metadata{{"b", "short"}, {"program", "ocean"}});
  REQUIRE(profile.loops.size() == 2);
  CHECK(profile.loops[0].blocks.empty());
  CHECK(profile.loops[1].blocks.size() == 20);
  CHECK(profile.problems.at(0).count == 2);
  fit_profile(profile, {0, Shortage::out_of_memory}, 3);
  CHECK(profile.metadata == Metadata{{"program", "ocean"}});
  CHECK(profile.problems.at(0).message.find("ran out of memory") != std::string::npos);
}

}  // namespace
