// The regular expressions of filters, with the C library's as the reference.
#include <doctest/doctest.h>
#include <regex.h>

#include <array>
#include <random>
#include <string>

#include <ranklap/profile/filter.hpp>

namespace {

using ranklap::detail::Pattern;

Pattern pattern_of(const std::string& text) { return {Pattern::Form::regex, text}; }

bool is_refused(const std::string& text, const char* cause) {
  return pattern_of(text).error().find(cause) != std::string::npos;
}

std::string repeated(const std::string& text, int count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

template <class Pieces>
std::string random_text(std::mt19937& random, const Pieces& pieces, std::size_t most) {
  std::string text;
  for (std::size_t left = random() % (most + 1); left > 0; --left)
    text += pieces[random() % pieces.size()];
  return text;
}

}  // namespace

TEST_CASE("random expressions are refused and matched as the C library does it") {
  const std::array pieces{"a",   "a",    "b",    "_",     ".",    "(",    "(",     ")",
                          ")",   "|",    "*",    "+",     "?",    "{2}",  "{1,2}", "{,1}",
                          "{0}", "{2,}", "[ab]", "[^a]",  "[]a]", "[a-]", "[_-a]", "[[:alpha:]]",
                          "\\.", "\\w",  "\\W",  "(a|b)", "(a*)", "(|b)", "{",     "[b-a]"};
  const std::array letters{"a", "a", "b", "b", "_", "-", "."};
  std::mt19937 random{13};
  int matches = 0;
  for (int round = 0; round < 4000; ++round) {
    const std::string text = random_text(random, pieces, 6);
    if (text.find("(?") != std::string::npos) continue;
    CAPTURE(text);
    const Pattern pattern = pattern_of(text);
    regex_t reference{};
    const bool is_valid = regcomp(&reference, text.c_str(), REG_EXTENDED) == 0;
    REQUIRE(pattern.error().empty() == is_valid);
    for (int trial = 0; is_valid && trial < 20; ++trial) {
      const std::string name = random_text(random, letters, 5);
      CAPTURE(name);
      regmatch_t match{};
      const bool expected = regexec(&reference, name.c_str(), 1, &match, 0) == 0 &&
                            match.rm_so == 0 && match.rm_eo == static_cast<regoff_t>(name.size());
      REQUIRE(pattern.matches(name) == expected);
      matches += expected ? 1 : 0;
    }
    if (is_valid) regfree(&reference);
  }
  CHECK(matches > 1000);
}

TEST_CASE("anchors, the classes of other dialects and characters beyond ASCII match") {
  CHECK(pattern_of("^a$|^b$").matches("b"));
  CHECK_FALSE(pattern_of("a^b|a$b").matches("ab"));
  CHECK(pattern_of(".*\\bio\\b.*").matches("write io now"));
  CHECK_FALSE(pattern_of(".*\\<io\\>.*").matches("ratio ion"));
  CHECK(pattern_of("\\<a\\Bb\\>").matches("ab"));
  CHECK(pattern_of("[\\d\\s]+\\D\\S[[.-.][=x=]]").matches("1 2ab-"));
  CHECK(pattern_of("[\\\\d]+").matches("\\d"));
  CHECK(pattern_of("caf.\xc3\xa9+").matches("caf\xc3\xa9\xc3\xa9\xc3\xa9"));
}

TEST_CASE("a back-reference is refused, and what only looks like one is not") {
  CHECK(is_refused("(a*)*\\1\\1b", "back-reference such as \\1"));
  CHECK(is_refused("\\9", "back-reference such as \\9"));
  CHECK(pattern_of("(a)\\\\1").matches("a\\1"));
  CHECK(pattern_of("(a)[\\1]").matches("a1"));
}

TEST_CASE("repeats are limited by what they multiply, and not by how many there are") {
  CHECK(is_refused("((a{99}){99}){99}", "repeats too much"));
  CHECK(is_refused("a{200}{200}", "repeats too much"));
  CHECK(is_refused("(){99999999999999999999999}", "repeats too much"));
  CHECK(is_refused(repeated("a{4000}", 3), "repeats too much"));
  CHECK(is_refused(repeated("a", 1001), "longer than 1000 bytes"));
  CHECK(pattern_of(repeated("\\d{1,4}_", 8)).matches(repeated("12_", 8)));
}

TEST_CASE("expressions that exhaust the C library's time or memory are matched") {
  CHECK(pattern_of(repeated("(\\b|\\B|^|$)", 60) + "a").matches("a"));
  CHECK(pattern_of(repeated("(", 300) + "a" + repeated(")*", 300)).matches(repeated("a", 100)));
  CHECK_FALSE(pattern_of("(a|aa)+(a*)*b").matches(repeated("a", 4096)));
  CHECK(pattern_of(".*a.{100}").matches(repeated("ab", 500) + "b"));
}
