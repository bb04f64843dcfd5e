#include <doctest/doctest.h>

#include <numeric>

#include "collective/simulated_job.hpp"

namespace {

using namespace simulated;
using Delays = std::vector<Nanoseconds>;
using Kind = File::Kind;

std::vector<int> present_in(const Delays& delays) {
  std::vector<int> ranks;
  for (std::size_t rank = 0; rank < delays.size(); ++rank) {
    if (delays[rank] != absent) ranks.push_back(static_cast<int>(rank));
  }
  return ranks;
}

// Lists each rank once for every file that holds its data.
std::vector<int> ranks_in(const std::vector<File>& files) {
  std::vector<int> ranks;
  for (const File& file : files) {
    if (file.kind != Kind::provisional)
      ranks.insert(ranks.end(), file.ranks.begin(), file.ranks.end());
  }
  std::sort(ranks.begin(), ranks.end());
  return ranks;
}

void check_one_report_of_the_present(Job& job, const Delays& delays) {
  const std::vector<File> files = job.flush(delays);
  REQUIRE(files.size() == 1);
  CHECK(files[0].kind == Kind::report);
  CHECK(files[0].ranks == present_in(delays));
  CHECK(files[0].writer == present_in(delays).front());
}

void check_flush_is_whole_and_quick(Job& job, std::size_t size) {
  check_one_report_of_the_present(job, Delays(size, 0));
  CHECK(job.longest_call < timeout / 2);
}

// A rank is mostly on time, and otherwise late by up to three time-outs, or absent.
Nanoseconds random_delay(std::mt19937& random) {
  const auto dice = random() % 10;
  if (dice == 0) return absent;
  return static_cast<Nanoseconds>(random() % (dice == 1 ? 6000 : 50)) * ms;
}

TEST_CASE("rank 0 writes one whole report at any size") {
  for (int size = 1; size <= 33; ++size) {
    Job job{size, 1};
    check_flush_is_whole_and_quick(job, static_cast<std::size_t>(size));
  }
}

TEST_CASE("the messages at a rank grow with the logarithm of the size") {
  for (const int levels : {3, 6, 10}) {
    Job job{1 << levels, 1};
    check_flush_is_whole_and_quick(job, std::size_t{1} << levels);
    CHECK(job.most_messages_at_a_rank() <= 7 * levels);
  }
}

TEST_CASE(
    "whichever ranks are missing, the lowest present reports the rest and the next flush is "
    "whole") {
  constexpr std::size_t size = 7;
  for (unsigned missing = 1; missing + 1 < 1U << size; ++missing) {
    CAPTURE(missing);
    Job job{size, missing};
    Delays delays(size, 0);
    for (std::size_t rank = 0; rank < size; ++rank)
      delays[rank] = (missing >> rank & 1U) != 0 ? absent : 0;
    check_one_report_of_the_present(job, delays);
    CHECK(job.longest_call <= 2 * timeout);
    check_flush_is_whole_and_quick(job, size);
  }
}

TEST_CASE("a rank that comes just before the deadline is reported though its parent is missing") {
  Job job{8, 1};
  check_one_report_of_the_present(job, {0, 0, 0, 0, absent, timeout * 9 / 10, 0, 0});
}

TEST_CASE("one missing leaf costs few messages") {
  Job job{512, 1};
  Delays delays(512, 0);
  delays.back() = absent;
  check_one_report_of_the_present(job, delays);
  CHECK(job.most_messages_at_a_rank() < 200);
}

TEST_CASE("a rank that comes after the report saves its own under the same number") {
  Job job{4, 1};
  const std::vector<File> files = job.flush({3 * timeout, 0, 0, 0});
  REQUIRE(files.size() == 2);
  CHECK(files[0].ranks == std::vector{1, 2, 3});
  CHECK(files[1].kind == Kind::saved);
  CHECK(files[1].ranks == std::vector{0});
  CHECK(files[1].flush == files[0].flush);
  check_flush_is_whole_and_quick(job, 4);
}

TEST_CASE(
    "a late rank that joins the next flush does not replace its report with the call it has left") {
  Job job{3, 1};
  const std::vector<File> files =
      job.run({{0, timeout / 2}, {0, timeout / 2}, {timeout * 3 / 2, 0}});
  REQUIRE(files.size() == 3);
  CHECK(files[1].ranks == std::vector{0, 1, 2});
  CHECK(files[2].kind == Kind::saved);
  check_flush_is_whole_and_quick(job, 3);
}

TEST_CASE("with ranks late or absent at random, each rank's data is in exactly one file") {
  for (unsigned seed = 0; seed < 12; ++seed) {
    CAPTURE(seed);
    std::mt19937 random{seed};
    const std::size_t size = 2 + random() % 15;
    Job job{static_cast<int>(size), seed};
    for (int flush = 0; flush < 12; ++flush) {
      CAPTURE(flush);
      Delays delays(size);
      for (Nanoseconds& delay : delays) delay = random_delay(random);
      const std::vector<File> files = job.flush(delays);
      REQUIRE(ranks_in(files) == present_in(delays));
      CHECK(job.longest_call <= 2 * timeout);
      if (flush % 4 == 3) check_flush_is_whole_and_quick(job, size);
    }
  }
}

TEST_CASE(
    "with no barrier between flushes, each call's data is in exactly one file and ranks fall back "
    "into step") {
  for (unsigned seed = 0; seed < 25; ++seed) {
    CAPTURE(seed);
    std::mt19937 random{seed};
    const std::size_t size = 2 + random() % 9;
    Job job{static_cast<int>(size), seed};
    std::vector<Delays> calls(size);
    std::vector<int> expected;
    for (std::size_t rank = 0; rank < size; ++rank) {
      for (int flush = 0; flush < 6; ++flush) {
        if (const Nanoseconds delay = random_delay(random); delay != absent)
          calls[rank].push_back(delay);
      }
      expected.insert(expected.end(), calls[rank].size(), static_cast<int>(rank));
    }
    REQUIRE(ranks_in(job.run(calls)) == expected);
    check_flush_is_whole_and_quick(job, size);
  }
}

TEST_CASE("the final flush writes provisional reports and ends with one whole one") {
  for (unsigned seed = 0; seed < 25; ++seed) {
    CAPTURE(seed);
    std::mt19937 random{seed};
    const std::size_t size = 2 + random() % 15;
    Job job{static_cast<int>(size), seed};
    Delays delays(size);
    for (Nanoseconds& delay : delays) delay = random_delay(random);
    job.flush(delays);
    for (Nanoseconds& delay : delays) delay = std::max<Nanoseconds>(random_delay(random), 0);
    delays[random() % size] = 6 * timeout;
    const std::vector<File> files = job.flush(delays, Reduction::Mode::until_complete);
    REQUIRE_FALSE(job.hung);
    REQUIRE(files.size() >= 2);
    CHECK(files[files.size() - 2].kind == Kind::provisional);
    CHECK(files[files.size() - 2].ranks.size() == size - 1);
    CHECK(files.back().kind == Kind::report);
    CHECK(files.back().writer == 0);
    CHECK(ranks_in(files) == present_in(delays));
    CHECK(job.longest_call < 6 * timeout + timeout / 2);
  }
}

TEST_CASE("with ranks of two releases, every flush ends, and each rank's data is in one file") {
  for (unsigned seed = 0; seed < 40; ++seed) {
    CAPTURE(seed);
    std::mt19937 random{seed};
    const std::size_t size = 2 + random() % 15;
    Job job{static_cast<int>(size), seed};
    for (auto left = 1 + random() % (size - 1); left > 0; --left)
      job.of_other_release.insert(static_cast<int>(random() % size));
    for (const auto mode : {Reduction::Mode::by_deadline, Reduction::Mode::until_complete}) {
      const Delays delays(size, 0);
      const std::vector<File> files = job.flush(delays, mode);
      REQUIRE(ranks_in(files) == present_in(delays));
      CHECK(job.longest_call < timeout / 2);
      for (const File& file : files) {
        for (const int rank : file.ranks)
          CHECK(job.of_other_release.count(rank) == job.of_other_release.count(file.writer));
      }
    }
  }
}

}  // namespace
