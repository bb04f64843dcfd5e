#include <doctest/doctest.h>

#include <random>

#include <ranklap/config/help.hpp>
#include <ranklap/features/list.hpp>
#include <ranklap/profile/codec.hpp>

#include "support/scratch.hpp"

namespace {

using namespace ranklap::detail;

const Vocabulary vocabulary = all_features.full_vocabulary();

Config parse(std::string_view text) { return parse_config(text, vocabulary); }

Settings settings_of(const std::string& text) {
  const Config config = parse(text);
  CAPTURE(text);
  REQUIRE(config.errors.empty());
  REQUIRE_FALSE(config.channels.empty());
  return config.channels.front().settings;
}

std::string error_of(const std::string& text) {
  const Config config = parse(text);
  CAPTURE(text);
  REQUIRE(config.errors.size() == 1);
  return config.errors.front();
}

std::string meaning_of(const Config& config) {
  std::string meaning;
  for (const ChannelSpec& spec : config.channels)
    meaning += concat({spec.channel->name, encode(spec.settings.given())});
  return meaning;
}

TEST_CASE(
    "an option outside parentheses goes to each channel that has it, and one inside beats it") {
  const Config config = parse(
      "output=a,runtime-report(output=b,output=c),runtime-profile,watchdog,runtime-report,region."
      "count");
  REQUIRE(config.channels.size() == 4);
  CHECK(config.errors.empty());
  CHECK(config.channels[0].settings[option::output] == "b");
  CHECK(config.channels[1].settings[option::output] == "a");
  CHECK_FALSE(config.channels[1].settings.has(option::region_count));
  CHECK_FALSE(config.channels[2].settings.has(option::output));
  CHECK(config.channels[3].settings[option::region_count]);
}

TEST_CASE("a string means the same however people type or paste it") {
  const std::string clean =
      meaning_of(parse("runtime-report(output=\"My Run.txt\",region.count),watchdog"));
  REQUIRE(clean != meaning_of(parse("runtime-report(output=other.txt,region.count),watchdog")));
  for (const char* typed : {
           "Runtime-Report(OUTPUT='My Run.txt',Region.Count),WATCHDOG",
           " runtime-report ( output = \"My Run.txt\" , region.count , ) , watchdog ,\r\n",
           "runtime-report(\n\toutput=My\\ Run.txt\n\tregion.count\n)\nwatchdog",
           "\xef\xbb\xbfruntime-report(output=\xe2\x80\x9cMy "
           "Run.txt\xe2\x80\x9d,\xc2\xa0region.count),,watchdog",
           "'runtime-report(output=\"My Run.txt\",region.count),\\\nwatchdog'",
       }) {
    CAPTURE(typed);
    CHECK(parse(typed).errors.empty());
    CHECK(meaning_of(parse(typed)) == clean);
  }
  CHECK(parse(" \n").errors.empty());
  CHECK(parse("\"\"").errors.empty());
}

TEST_CASE("values have types and units") {
  CHECK(settings_of("runtime-report,region.count=Yes")[option::region_count]);
  CHECK_FALSE(
      settings_of("runtime-report,aggregate_across_ranks=OFF")[option::aggregate_across_ranks]);
  CHECK(settings_of("watchdog")[option::stall] == 600'000'000'000);
  CHECK(settings_of("watchdog(stall=1.5 h)")[option::stall] == 5'400'000'000'000);
  CHECK(settings_of("watchdog(stall=30)")[option::stall] == 30'000'000'000);
  CHECK(settings_of("watchdog(stall=off)")[option::stall] == 0);
  CHECK(settings_of("watchdog,max_paths=2e6")[option::max_paths] == 2'000'000);
  CHECK(settings_of("watchdog,overhead=2.5%")[option::overhead] == doctest::Approx(0.025));
  CHECK(parse_bytes("64MiB") == 64 << 20);
  CHECK(parse_bytes("1.5 kb") == 1500);
  for (const char* text :
       {"nvtx(ranks=\"0-3,8\")", "nvtx(ranks=0-3,8,depth=2)", "ranks='0 - 3, 8',nvtx"}) {
    const Ranges ranks = settings_of(text)[option::ranks];
    CHECK((ranks.contains(3) && ranks.contains(8) && !ranks.contains(4)));
  }
}

TEST_CASE("patterns match whole names, prefixes and regular expressions") {
  const auto matches = [](const std::string& value, const char* name) {
    return any_matches(
        settings_of("runtime-report,include_regions=" + value)[option::include_regions], name);
  };
  CHECK(matches("solve", "solve"));
  CHECK_FALSE(matches("solve", "solver"));
  CHECK(matches("\"a, halo exchange\"", "halo exchange"));
  CHECK(matches("operator()", "operator()"));
  CHECK(matches("match(a,\"b,c\")", "b,c"));
  CHECK(matches("\"x,startswith(MPI_,io)\"", "io write"));
  CHECK(matches("\"regex(step_\\d{1,3}|(?:a|b)+)\"", "step_12"));
  CHECK_FALSE(matches("regex(step)", "timestep"));
}

TEST_CASE("an option implies a flag, unless either is set to false") {
  CHECK(settings_of("runtime-report,mpi.sites")[option::profile_mpi]);
  CHECK(settings_of("runtime-report,mpi.include=MPI_Send")[option::profile_mpi]);
  CHECK(settings_of("runtime-report,sample.interval=1ms")[option::profile_samples]);
  CHECK_FALSE(settings_of("runtime-report,mpi.sites=false")[option::profile_mpi]);
  CHECK_FALSE(settings_of("runtime-report,mpi.sites,profile.mpi=false")[option::profile_mpi]);
}

TEST_CASE("metadata adds up from all places") {
  CHECK(settings_of(
            "runtime-report(metadata(a=1, b=\"x,y\")),metadata(c=two words)")[option::metadata] ==
        Pairs{{"a", "1"}, {"b", "x,y"}, {"c", "two words"}});
}

TEST_CASE("an error names its place and the nearest valid word") {
  CHECK(error_of("runtime-report(ouput=x)") ==
        "column 16: unknown option \"ouput\". Did you mean \"output\"?");
  CHECK(error_of("watchdog,\n runtime_report(output=x)") ==
        "line 2, column 2: unknown channel \"runtime_report\". Did you mean \"runtime-report\"?");
  CHECK(contains(error_of("runtime-report,output=%rank%"), "Did you mean \"%mpi.rank%\"?"));
  CHECK(contains(error_of("runtime-report,output=50%"), "%%"));
  CHECK(contains(error_of("runtime-report,output"), "needs a value"));
  CHECK(contains(error_of("runtime-report,region.count=ture"), "Did you mean \"true\"?"));
  CHECK(contains(error_of("watchdog(stall=-1s)"), "a time such as"));
  CHECK(contains(error_of("watchdog,max_depth=0"), "above 0"));
  CHECK(contains(error_of("watchdog,max_depth=1e99"), "above 0"));
  CHECK(contains(error_of("watchdog,overhead=1"), "1%"));
  CHECK(contains(error_of("nvtx(ranks=3-1)"), "0-3,8"));
  CHECK(contains(error_of("runtime-report(stall=1s)"), "it is for watchdog"));
  CHECK(contains(error_of("runtime-report,include_regions=aa,bb"), "in quotes"));
  CHECK(contains(error_of("runtime-report,include_regions=regex([)"), "bad regular expression"));
  CHECK(contains(error_of("runtime-report,include_regions=regex(((a{99}){99}){99})"),
                 "repeats too much"));
  std::string many;
  for (int i = 0; i < 30; ++i) many += "regex(a{4000}),";
  CHECK(contains(error_of("runtime-report,include_regions=\"" + many + "\""), "together"));
  CHECK(contains(error_of("runtime-report,include_regions=regex((a*)\\1)"), "back-reference"));
  CHECK(contains(error_of("runtime-report(output=x"), "not closed"));
  CHECK(contains(error_of("runtime-report,output=\"x"), "not closed"));
  CHECK(contains(error_of("\x1b[2J"), "\\x1b"));
  CHECK(contains(error_of(std::string(70000, 'a')), "65536"));
}

TEST_CASE("valid channels run beside a mistake, and many mistakes give few lines") {
  const Config config =
      parse("bogus(a=b,c),runtime-report(bad=1,output=x),aa,bb,cc,dd,ee,ff,watchdog");
  REQUIRE(config.channels.size() == 2);
  CHECK(config.channels[0].settings[option::output] == "x");
  CHECK(config.errors.size() == 6);
  CHECK(config.errors.back() == "3 more mistakes.");
  CHECK(contains(parse("runtime-profile,stall=1s").warnings.at(0), "no effect without watchdog"));
}

TEST_CASE("a feature that the build lacks is no typing mistake") {
  Vocabulary bare = vocabulary;
  bare.unmet_needs = {&need::mpi_wrappers, &need::nvtx_headers, &need::kokkos_tool};
  const Config config = parse_config("runtime-report,profile.mpi,nvtx,profile.kokkos=false", bare);
  REQUIRE(config.errors.size() == 2);
  CHECK(contains(config.errors[0], "Link ranklap::pmpi"));
  CHECK(contains(config.errors[1], "built without it"));
  CHECK(config.channels.size() == 1);
}

TEST_CASE("every default is a valid value, and the help lists every option") {
  const std::string help = help_text(vocabulary);
  for (const OptionInfo* known : vocabulary.options) {
    const OptionInfo& option = *known;
    CAPTURE(std::string{option.name});
    if (!option.default_value.empty())
      CHECK(value_error(option, std::string{option.default_value}).empty());
    CHECK(contains(help, concat({"\n  ", option.name})));
  }
}

TEST_CASE("docs/options.md holds the help, as `ranklap help` prints it") {
  CHECK(contains(read_file(DOCS "/options.md"), help_text(vocabulary)));
}

TEST_CASE("any quoted text comes back as it was given") {
  std::mt19937 random{1};
  const std::string alphabet = "ab ,=()\"'\\\t\n\xc3\xa9";
  for (int round = 0; round < 2000; ++round) {
    std::string value = "x";
    std::string quoted = value;
    for (auto length = random() % 12; length > 0; --length) {
      value += alphabet[random() % alphabet.size()];
      if (value.back() == '"' || value.back() == '\\') quoted += '\\';
      quoted += value.back();
    }
    CHECK(settings_of("runtime-report(output=\"" + quoted + "\"),watchdog")[option::output] ==
          value);
  }
}

TEST_CASE("whatever the text, accepted values are valid and errors are few and printable") {
  std::mt19937 random{2};
  const std::vector<std::string> pieces = {"runtime-report",
                                           "nvtx",
                                           "output",
                                           "ranks",
                                           "metadata",
                                           "include_regions",
                                           "regex",
                                           "stall",
                                           "watchdog",
                                           ",",
                                           ",",
                                           "=",
                                           "=",
                                           "(",
                                           ")",
                                           "\"",
                                           "'",
                                           "\\",
                                           " ",
                                           "3",
                                           "%",
                                           "\xff",
                                           std::string(1, '\0')};
  for (int round = 0; round < 3000; ++round) {
    std::string text;
    for (auto length = random() % 16; length > 0; --length)
      text += pieces[random() % pieces.size()];
    CAPTURE(text);
    const Config config = parse(text);
    CHECK(config.errors.size() <= 6);
    for (const std::string& error : config.errors) CHECK(printable(error) == error);
    for (const ChannelSpec& spec : config.channels) {
      for (const OptionInfo* known : vocabulary.options) {
        const OptionInfo& option = *known;
        if (option.type == ValueType::pairs || !spec.settings.has(option)) continue;
        CHECK(value_error(option, std::string{spec.settings.text(option)}).empty());
      }
    }
  }
}

}  // namespace
