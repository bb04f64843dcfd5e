// Fills every listed field of a profile from a seed, so a new field is tested once it is listed.
#include <doctest/doctest.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <random>

#include <ranklap/output/profile_json.hpp>
#include <ranklap/profile/check.hpp>
#include <ranklap/profile/codec.hpp>
#include <ranklap/profile/merge.hpp>

#include "input/read_profile.hpp"
#include "support/scratch.hpp"

namespace {

using namespace ranklap;
using namespace ranklap::detail;

class RandomProfile {
 public:
  // Its ranks are the four from `first_rank`.
  RandomProfile(unsigned seed, int first_rank) : random_(seed), first_rank_(first_rank) {}

  Profile make() {
    Profile profile;
    fill(profile, {});
    profile.ranks = {first_rank_, first_rank_ + 1, first_rank_ + 2, first_rank_ + 3};
    profile.missing_ranks = {90 + below(3)};
    profile.world_size = 100;
    profile.hosts["one"] = profile.ranks;
    for (auto& host : profile.hosts) host.second.assign(1, first_rank_ + below(4));
    profile.programs = {{"1:ocean", profile.ranks}};
    profile.placement = {{"0-3,8", 1 + below(2), profile.ranks}};
    profile.metadata_varies.clear();
    for (int i = 0; i < 3; ++i) {
      Region& region = profile.regions.emplace_back();
      fill(region, {});
      region.parent = below(i + 1) - 1;
      region.first_visit = i;
      region.name = concat({"region", i});
      region.other_name = below(2) == 0 ? "" : concat({"Ocean::", region.name});
      region.shows_full_name = false;
      for (RankTime& row : region.per_rank)
        row.mpi_ns = region.outside_mpi_ns ? row.inclusive_ns / 3 : 0;
      region.rank_count = region.per_rank.empty() ? 4 : static_cast<int>(region.per_rank.size());
    }
    return profile;
  }

 private:
  int below(int end) { return static_cast<int>(random_() % static_cast<unsigned>(end)); }

  template <class T>
  void fill(T& value, const JsonField& field) {
    if constexpr (std::is_same_v<T, std::string>) {
      value = std::array{"", "a", "\"b\"\\\n", "\xe6\xb5\xb7"}.at(random_() % 4);
    } else if constexpr (std::is_enum_v<T>) {
      value = static_cast<T>(random_() % field.words.size);
    } else if constexpr (std::is_same_v<T, int>) {
      const int least = field.is(as::rank)                        ? first_rank_
                        : field.is(as::rank_count | as::positive) ? 1
                        : field.is(as::or_none | as::any_sign)    ? -1
                                                                  : 0;
      value = least + below(4);
    } else if constexpr (std::is_arithmetic_v<T>) {
      // Small numbers make ties and zeros. Sums of the large ones are exact in a double.
      value = static_cast<T>(random_() >> (field.is(as::hex) ? 0 : below(2) == 0 ? 63 : 20));
    } else {
      FieldPresence presence;
      for_each_field<T>([&](auto member, const JsonField& inner, auto... /*rule*/) {
        if (presence.applies(inner)) this->fill(value.*member, inner);
        presence.note(value.*member, inner);
      });
      mend(value);
    }
  }

  template <class T>
  void fill(std::optional<T>& value, const JsonField& field) {
    if (below(4) != 0) fill(value.emplace(), field);
  }

  template <class T>
  void fill(std::vector<T>& list, const JsonField& field) {
    for (int size = below(4); size > 0; --size) {
      T element{};
      fill(element, field);
      if constexpr (has_key<T>) {
        const auto place = std::lower_bound(list.begin(), list.end(), element, KeyLess{});
        if (place == list.end() || KeyLess{}(element, *place)) list.insert(place, element);
      } else {
        list.push_back(element);
      }
    }
  }

  template <class T>
  void fill(std::map<std::string, T>& map, const JsonField& field) {
    for (int size = below(3); size > 0; --size) {
      T value{};
      fill(value, field);
      map[concat({"key", below(3)})] = value;
    }
  }

  void fill(std::map<int, Address>& map, const JsonField& /*field*/) { map[below(30)] = random_(); }

  void fill(std::vector<std::pair<Address, Address>>& words, const JsonField& /*field*/) {
    for (Address place = 0; below(3) != 0; place += 8) words.emplace_back(place, random_());
  }

  void fill(std::vector<SteppedRange>& ranges, const JsonField& /*field*/) {
    for (int at = 0; below(2) != 0; at += 10) ranges.push_back({at, at + below(9), 1 + below(3)});
  }

  // These restore what holds between the fields of any real profile.
  template <class T>
  static void mend(T& /*value*/) {}
  static void mend(Count& count) { count.max += count.min; }
  static void mend(Spread& spread) { spread.max += spread.min + 1; }
  static void mend(CodeFile& file) {
    file.path += concat({file.size, file.build_id, file.modified_unix_ns});
  }
  static void mend(ProfiledCode& code) { ++code.cpu_ns; }
  static void mend(MpiOperation& operation) { operation.communicator = 0; }
  static void mend(MpiActivity& mpi) { mpi.communicators.emplace_back(); }
  static void mend(Loop& loop) { loop.block_size = 1; }
  void mend(Problem& problem) const { problem.rank += first_rank_; }

  std::mt19937_64 random_;
  int first_rank_;
};

// The encoding has every listed field, so equal bytes mean equal values.
std::string all_bytes(const Profile& profile) {
  return encode(profile, profile.stacks, profile.process, profile.mpi);
}

TEST_CASE("every field of a profile survives its encoding") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    const Profile sent = RandomProfile{seed, 4}.make();
    Profile received;
    REQUIRE(decode(all_bytes(sent), received, received.stacks, received.process, received.mpi));
    CHECK(is_well_formed(received));
    CHECK(profile_json(received) == profile_json(sent));
  }
}

TEST_CASE("every field of a profile survives being written as JSON and read by the command") {
  const Scratch folder;
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    const Profile written = RandomProfile{seed, 4}.make();
    std::ofstream{folder / "profile.json"} << profile_json(written);
    const Profile read = command::read_profile(folder / "profile.json", command::ReadScope::all);
    CHECK(profile_json(read) == profile_json(written));
    CHECK(all_bytes(read) == all_bytes(written));
  }
}

// The command itself never writes `process` and `mpi`, so tests/stored cannot see those again.
TEST_CASE("every member of a stored save survives being read and written") {
  int saves = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator{STORED}) {
    const std::string path = file.path();
    if (file.path().stem().extension() != ".watchdog") continue;
    CAPTURE(path);
    auto stored = nlohmann::json::parse(std::ifstream{path});
    // The reader puts peers in the order of their ranks, and these files have them in none.
    for (auto& communicator : stored.at("mpi").at("communicators"))
      std::sort(communicator.at("peers").begin(), communicator.at("peers").end());
    const std::string written = profile_json(command::read_profile(path, command::ReadScope::all));
    CHECK(nlohmann::json::diff(stored, nlohmann::json::parse(written)).dump() == "[]");
    ++saves;
  }
  CHECK(saves >= 11);
}

TEST_CASE("every field merges to the same value in any order and grouping") {
  for (unsigned seed = 0; seed < 100; ++seed) {
    CAPTURE(seed);
    std::vector<Profile> parts;
    for (int i = 0; i < 3; ++i) {
      Profile& part =
          parts.emplace_back(RandomProfile{3 * seed + static_cast<unsigned>(i), 4 * i}.make());
      part.loops.clear();  // A random series is none that a rank could have made.
      // All ranks define a metric alike.
      const auto define = [](std::map<std::string, Measure>& measures) {
        for (auto& [name, measure] : measures)
          std::tie(measure.unit, measure.rule) = std::pair{name, Rule::sum};
      };
      define(part.measures);
      define(part.rank_usage);
      for (Region& region : part.regions) define(region.counters);
    }
    const auto merged = [&](std::size_t a, std::size_t b, std::size_t c) {
      Profile pair = parts[b];
      merge_into(pair, parts[c]);
      Profile all = parts[a];
      merge_into(all, pair);
      finish_merge(all);
      CHECK(is_well_formed(all));
      return profile_json(all);
    };
    CHECK(merged(0, 1, 2) == merged(1, 2, 0));
    CHECK(merged(0, 1, 2) == merged(2, 1, 0));
  }
}

TEST_CASE("a decoded profile with a count, a kind or an order that cannot be is refused") {
  const Profile sound = RandomProfile{1, 0}.make();
  const auto accepts = [&](void (*change)(Profile&)) {
    Profile profile = sound;
    change(profile);
    return is_well_formed(profile);
  };
  CHECK(accepts([](Profile&) {}));
  CHECK_FALSE(accepts([](Profile& p) { p.regions[1].rank_count = 5; }));
  CHECK_FALSE(accepts([](Profile& p) { p.regions[1].counters["new"].rank_count = 0; }));
  CHECK_FALSE(accepts([](Profile& p) { p.regions[1].kind = static_cast<RegionKind>(12); }));
  CHECK_FALSE(accepts([](Profile& p) { p.regions[1].samples = {{{1, 2}}, {{1, 1}}}; }));
  CHECK_FALSE(accepts([](Profile& p) { p.missing_ranks = {9, 9}; }));
  CHECK_FALSE(accepts([](Profile& p) { p.missing_ranks = {-1}; }));
  CHECK_FALSE(accepts([](Profile& p) { p.placement[0].threads = 0; }));
}

}  // namespace
