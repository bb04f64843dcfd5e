#include <doctest/doctest.h>

#include <nlohmann/json.hpp>

#include <ranklap/config/values.hpp>
#include <ranklap/output/profile_json.hpp>
#include <ranklap/output/region_table.hpp>

#include "profile/random_profile.hpp"
#include "support/scratch.hpp"

namespace {

using namespace ranklap::detail;
using ranklap::Profile;

Profile random_job(unsigned seed) {
  std::mt19937 random{seed};
  Profile all;
  for (int rank = 0; rank < 5; ++rank) merge_into(all, random_profile(rank, random));
  finish_merge(all);
  return all;
}

// Two ranks: "solve" is slow on rank 1, and only rank 0 writes.
Profile small_job() {
  Profile all;
  for (int rank = 0; rank < 2; ++rank) {
    Profile own;
    const auto add = [&](const char* name, int parent, std::int64_t inclusive, std::int64_t self) {
      ranklap::Region& region = own.regions.emplace_back();
      region.name = name;
      region.parent = parent;
      region.rank_count = 1;
      region.first_rank = rank;
      region.first_visit = static_cast<int>(own.regions.size());
      region.calls = count_of(parent < 0 ? 1 : 10);
      region.inclusive_ns = spread_of(inclusive * 1'000'000'000, rank);
      region.self_ns = spread_of(self * 1'000'000'000, rank);
    };
    own.name = "ocean";
    own.ranks = own.hosts["n1"] = {rank};
    own.wall_ns = spread_of(10'000'000'000, rank);
    add("main", -1, 10, rank == 0 ? 5 : 2);
    if (rank == 0) add("write", 0, 1, 1);
    add("solve", 0, 4 + 4 * rank, 4 + 4 * rank);
    merge_into(all, own);
  }
  return all;
}

TEST_CASE("the default table shows imbalance, and who took part") {
  CHECK(profile_table(small_job()) ==
        "ocean: 2 ranks on 1 host, 10.00 s\n"
        "Path     Min time/rank  Avg time/rank  Max time/rank  Time %  Calls  Ranks  Slowest\n"
        "main            10.000         10.000         10.000   100.0      2      2        0\n"
        "  write          1.000          1.000          1.000     5.0     10    1/2        0\n"
        "  solve          4.000          6.000          8.000    60.0     20      2        1\n");
}

TEST_CASE("Time % is a share of the whole run, and what no region covers has a row") {
  Profile profile = small_job();
  profile.wall_ns = {100'000'000'000, 100'000'000'000, 200e9, 0, 0};
  const std::string only_mean = profile_table(profile);
  CHECK(contains(only_mean,
                 "main                      10.000         10.000         10.000    10.0"));
  CHECK(contains(only_mean,
                 "\n(outside regions)              -         90.000              -    90.0      -  "
                 "    2        -\n"));
  profile.outside_ns = {85'000'000'000, 95'000'000'000, 180e9, 0, 1};
  CHECK(contains(profile_table(profile),
                 "\n(outside regions)         85.000         90.000         95.000    90.0      -  "
                 "    2        1\n"));
}

TEST_CASE("a table can show self times, slowest first, with cut names") {
  TableStyle style;
  style.exclusive = true;
  style.order = SiblingOrder::by_time;
  style.path_width = 6;
  const std::string table = profile_table(small_job(), style);
  CHECK(contains(table, "main            2.000          3.500          5.000    35.0"));
  CHECK(table.find("  s..e  ") < table.find("  w..e  "));
  CHECK(contains(table, "  w..e  "));
}

TEST_CASE("a table states the overhead, and names a much called region that is too short") {
  Profile profile = small_job();
  profile.overhead_ns = spread_of(50'000'000, 0);
  profile.region_cost_ns = 25;
  ranklap::Region& solve = profile.regions.at(2);
  solve.calls = count_of(1000);
  solve.call_sum_ns = 1000 * 250;
  CHECK(
      contains(profile_table(profile), "ranklap's own overhead: about 50.0 ms a rank (0.50%).\n"));

  solve.call_sum_ns = 1000 * 40;
  CHECK(contains(overhead_text(profile), "\"solve\" is too short to time well: 40 ns a call"));
  CHECK(contains(overhead_text(profile), "or set overhead=1%"));
  profile.metadata["ranklap.overhead"] = "1%";
  CHECK_FALSE(contains(overhead_text(profile), "set overhead"));
}

TEST_CASE("any table fits 100 columns, lines up, and holds no control character") {
  for (unsigned seed = 0; seed < 100; ++seed) {
    const Profile profile = random_job(seed);
    const std::string table = profile_table(profile);
    const std::vector<std::string_view> lines = split(table, '\n');
    REQUIRE(lines.size() >= 2 + profile.regions.size());
    for (std::size_t i = 0; i < lines.size(); ++i) {
      CHECK(printable(lines[i]) == std::string{lines[i]});
      CHECK(width_of(lines[i]) <= 100);
      if (i >= 2 && i < 2 + profile.regions.size()) CHECK(width_of(lines[i]) == width_of(lines[1]));
    }
  }
}

TEST_CASE("a table keeps every row and number, however narrow its names are cut") {
  for (unsigned seed = 0; seed < 100; ++seed) {
    const Profile profile = random_job(seed);
    TableStyle style;
    style.path_width = 1 + seed % 12;
    const std::string table = profile_table(profile, style);
    const std::vector<std::string_view> lines = split(table, '\n');
    for (std::size_t i = 0; i < profile.regions.size(); ++i) {
      const std::string_view line = lines.at(2 + i);
      CHECK(line.substr(line.rfind(' ') + 1) ==
            std::to_string(profile.regions[i].inclusive_ns.max_rank));
    }
  }
}

TEST_CASE("another reader gets any profile's names and numbers back from its JSON") {
  for (unsigned seed = 0; seed < 100; ++seed) {
    const Profile profile = random_job(seed);
    const nlohmann::json json = nlohmann::json::parse(profile_json(profile));
    REQUIRE(json.at("regions").size() == profile.regions.size());
    for (std::size_t i = 0; i < profile.regions.size(); ++i) {
      const ranklap::Region& region = profile.regions[i];
      const nlohmann::json& read = json["regions"][i];
      CHECK(read.at("name").get<std::string>() == region.name);
      CHECK((read.at("parent").is_null() ? -1 : read["parent"].get<int>()) == region.parent);
      CHECK(read.at("self_ns").at("max").get<std::int64_t>() == region.self_ns.max);
      CHECK(read.at("inclusive_ns").at("sum").is_number_float());
      CHECK(read["inclusive_ns"]["sum"].get<double>() == region.inclusive_ns.sum);
    }
  }
}

TEST_CASE("any bytes make a valid JSON string") {
  std::mt19937 random{1};
  for (int round = 0; round < 2000; ++round) {
    std::string bytes(random() % 8, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    std::string json;
    append_json_string(json, bytes);
    CHECK(nlohmann::json::parse(json).get<std::string>() == valid_utf8(bytes));
  }
}

}  // namespace
