#include <doctest/doctest.h>

#include <nlohmann/json.hpp>
#include <random>
#include <set>

#include <ranklap/features/hatchet/json.hpp>
#include <ranklap/output/region_table.hpp>
#include <ranklap/runtime/command_line.hpp>

#include "profile/random_profile.hpp"
#include "support/scratch.hpp"

namespace {

using namespace ranklap::detail;
using ranklap::Profile;
using ranklap::Region;

// The names share long runs of text, between which they have one of a few words.
std::vector<Region> similar_siblings(std::mt19937& random) {
  const std::array<const char*, 7> words = {"1", "12", "2", "Left", "Less", "\u00e9", "\u6d77"};
  const std::string shared(random() % 40, 'x');
  std::set<std::string> names;
  for (int i = 0; i < 30; ++i) {
    std::string name;
    for (int place = 0; place < 3; ++place)
      append(name, {shared, "<", words.at(random() % words.size()), ">"});
    names.insert(name + shared);
  }
  std::vector<Region> regions(names.size());
  for (Region& region : regions) region.name = names.extract(names.begin()).value();
  return regions;
}

TEST_CASE("cut names fit, are valid text, and tell siblings apart where there is room") {
  std::mt19937 random{1};
  for (int round = 0; round < 200; ++round) {
    const std::vector<Region> regions = similar_siblings(random);
    const std::size_t cells = 3 + random() % 60;
    SiblingNames names{regions};
    std::set<std::string> labels;
    for (std::size_t i = 0; i < regions.size(); ++i) {
      const std::string label = names.shortened(i, cells);
      REQUIRE(width_of(label) <= cells);
      REQUIRE(valid_utf8(label) == label);
      labels.insert(label);
    }
    if (cells >= 24) CHECK(labels.size() == regions.size());
  }
}

TEST_CASE("a cut name has whole words, and first of all those that differ") {
  std::vector<Region> regions;
  for (const char* scheme : {"Scheme1", "Scheme2", "Scheme12"}) {
    for (const char* schedule : {"Static", "Dynamic"}) {
      regions.emplace_back().name =
          concat({"Kokkos::Impl::ParallelFor<ocean::Advect<", scheme,
                  ", double>, Kokkos::RangePolicy<Kokkos::Schedule<Kokkos::", schedule, ">>>"});
    }
  }
  const auto is_small = [](char c) { return c >= 'a' && c <= 'z'; };
  SiblingNames names{regions};
  CHECK(names.shortened(0, 27) == "Kokkos..Scheme1,..Static>>>");
  for (std::size_t cells = 24; cells < 100; ++cells) {
    for (std::size_t i = 0; i < regions.size(); ++i) {
      const std::string& name = regions[i].name;
      const std::string label = names.shortened(i, cells);
      CAPTURE(label);
      REQUIRE(label.size() <= cells);
      REQUIRE(contains(label, i < 2 ? "Scheme1" : i < 4 ? "Scheme2" : "Scheme12"));
      REQUIRE(contains(label, i % 2 == 0 ? "Static" : "Dynamic"));
      const std::size_t tail = name.size() - (label.size() - label.rfind("..") - 2);
      REQUIRE_FALSE((is_small(name[tail]) && is_small(name[tail - 1])));
      const std::size_t head = label.find("..");
      REQUIRE_FALSE((head > 0 && is_small(name[head - 1]) && is_small(name[head])));
    }
  }
}

TEST_CASE("a path keeps the part of a long outer name that differs") {
  const std::string half(50, 'x');
  std::vector<Region> regions(4);
  regions[0].name = half + "<Left>" + half;
  regions[1].name = half + "<Right>" + half;
  regions[2].name = regions[3].name = "halo";
  regions[2].parent = 0;
  regions[3].parent = 1;
  CHECK(path_text(regions, 2, 30) == "xxxxxxxxxx..Left..xxxxx > halo");
  CHECK(contains(path_text(regions, 3, 30), "Right"));
}

TEST_CASE("folding loses no region and no call, at any threshold") {
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random{seed};
    const Profile profile = random_profile(0, random);
    const FoldedRows folded = fold_small_regions(profile, (seed + 1) / 100.0, false);
    std::size_t regions = 0;
    std::uint64_t calls = 0;
    for (const auto& [parent, row] : folded.by_parent) {
      CHECK(row.regions > 1);
      CHECK((parent == ranklap::no_parent || !folded.hides(static_cast<std::size_t>(parent))));
      regions += row.regions;
      calls += row.calls;
    }
    for (std::size_t i = 0; i < profile.regions.size(); ++i) {
      regions -= folded.hides(i) ? 1U : 0U;
      calls -= folded.hides(i) ? profile.regions[i].calls.sum : 0;
    }
    CHECK(regions == 0);
    CHECK(calls == 0);
  }
}

TEST_CASE("a table with many metrics fits 100 columns, and has each of them") {
  Profile profile;
  profile.ranks = {0};
  Region& region = profile.regions.emplace_back();
  region.name = "a_region_with_a_name_of_some_length";
  region.rank_count = 1;
  std::int64_t value = 7000;
  for (const char* name : {"cpu.time", "cpu.preemptions", "mem.growth", "io.bytes.read",
                           "io.bytes.written", "mpi.bytes.sent", "mpi.bytes.received"}) {
    region.counters[name] = measure_of("count", ++value, 0, ranklap::Rule::sum);
    const std::string table = profile_table(profile);
    for (const std::string_view line : split(table, '\n')) CHECK(line.size() <= 100);
    for (const auto& [key, counter] : region.counters) {
      CHECK(contains(table, key));
      CHECK(contains(table, std::to_string(counter.value.max)));
    }
  }
}

TEST_CASE("metadata is a number for Hatchet only if nothing is lost") {
  CHECK(as_json_number(" -1.5e-06") == "-1.5e-06");
  CHECK(as_json_number("+.5") == "0.5");
  CHECK(as_json_number("5.") == "5.0");
  for (const char* text : {"", ".", "-", "+-1", "007", "1.2.3", "1e", "1e999", "nan", "0x10", "1km",
                           "12345678901234567890"})
    CHECK(as_json_number(text).empty());
  std::mt19937 random{1};
  for (int round = 0; round < 5000; ++round) {
    std::string text(1 + random() % 6, ' ');
    for (char& c : text) c = "0123456789+-.eE "[random() % 16];
    const std::string number = as_json_number(text);
    if (!number.empty())
      CHECK(nlohmann::json::parse(number).get<double>() == std::strtod(text.c_str(), nullptr));
  }
}

TEST_CASE("a command line keeps no secret, and is bounded") {
  const auto text_of_line = [](std::string line) {
    std::replace(line.begin(), line.end(), '|', '\0');
    return command_line_text("ocean", line);
  };
  CHECK(text_of_line("") == "ocean");
  CHECK(text_of_line("ocean|{a,b}|#1|--dt=0.5|") == "ocean '{a,b}' '#1' --dt=0.5");
  CHECK(text_of_line("/home/pwd/ocean|-n|it's||4|") == "ocean -n 'it'\\''s' '' 4");
  CHECK(text_of_line("ocean|--Password=x|in.nml|-token|-y|--auth|--fast|") ==
        "ocean (omitted) in.nml (omitted) (omitted) (omitted) --fast");
  CHECK(text_of_line("ocean|a|" + std::string(5000, 'x') + "|b|") == "ocean a (and 2 more)");
}

}  // namespace
