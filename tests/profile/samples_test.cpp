#include <doctest/doctest.h>

#include <atomic>
#include <csignal>

#include <ranklap/features/samples/sampled_thread.hpp>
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

// Rank by rank, the stacks below the caller at offset 1 get 3 samples for each of those below 2,
// and no stack occurs twice.
Profile with_rare_stacks(int rank, std::mt19937& random) {
  Profile own;
  own.ranks = {rank};
  own.code.cpu_ns = 1;
  for (int i = 0; i < 400; ++i) {
    const std::uint64_t count = i % 2 == 0 ? 3 : 1;
    const ranklap::Caller outer = make_caller(thread_start, {1, count == 3 ? 1U : 2U});
    const ranklap::Caller inner = make_caller(outer.id, {1, 3 + random()});
    own.code.callers.insert(own.code.callers.end(), {outer, inner});
    own.code.outside_stacks.push_back({inner.id, {1, random()}, count, count * 10'000'000});
    own.code.outside_samples.push_back({{1, 0}, count, count * 10'000'000});
    own.code.squared_ms += 100.0 * static_cast<double>(count);
  }
  sort_samples(own.code.callers);
  sort_samples(own.code.outside_stacks);
  sort_samples(own.code.outside_samples);
  return own;
}

TEST_CASE("the stacks of many ranks are bounded, and keep their total and their shares") {
  constexpr std::size_t most = 1000;
  constexpr unsigned seeds = 8;
  double mean_error = 0;
  double mean_uncertainty = 0;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    std::mt19937 random{seed};
    Profile all;
    for (int rank = 0; rank < 10; ++rank) {
      merge_into(all, with_rare_stacks(rank, random));
      thin_samples(all, most);
    }
    const ranklap::ProfiledCode& code = all.code;
    CHECK(code.callers.size() + code.outside_stacks.size() <= most);
    CHECK(is_well_formed(all));
    std::uint64_t count = 0;
    double share = 0;
    for (const ranklap::StackSamples& stack : code.outside_stacks) {
      count += stack.count;
      const ranklap::Caller* const inner = find_caller(code.callers, stack.caller);
      REQUIRE(inner != nullptr);
      if (find_caller(code.callers, inner->caller)->address.offset == 1)
        share += static_cast<double>(stack.cpu_ns) / 80e9;
    }
    CHECK(count == 8000);
    const double standard_error = std::sqrt(0.75 * 0.25 * code.squared_ms) / 80e3;
    CHECK(standard_error < 0.04);
    CHECK(std::abs(share - 0.75) < 3 * standard_error);
    mean_error += (share - 0.75) / seeds;
    mean_uncertainty += standard_error / seeds;
  }
  CHECK(std::abs(mean_error) < 3 * mean_uncertainty / std::sqrt(seeds));
}

TEST_CASE("a merge thins the stacks without being asked") {
  std::mt19937 random{1};
  Profile all;
  for (int rank = 0; rank < 30; ++rank) merge_into(all, with_rare_stacks(rank, random));
  CHECK(all.code.callers.size() + all.code.outside_stacks.size() <= most_stack_entries);
}

TEST_CASE("beside very many light regions, a heavy one keeps enough of its stacks") {
  std::mt19937 random{1};
  Profile all = with_rare_stacks(0, random);
  all.regions.resize(3000);
  for (ranklap::Region& region : all.regions) {
    const ranklap::Caller caller = make_caller(thread_start, {2, random()});
    all.code.callers.push_back(caller);
    region.stacks = {{caller.id, {2, 0}, 1, 1'000'000}};
    region.samples = {{{2, 0}, 1, 1'000'000}};
  }
  sort_samples(all.code.callers);
  thin_samples(all, 1000);
  CHECK(all.code.callers.size() <= 1000);
  CHECK(all.code.outside_stacks.size() >= 50);
  CHECK(total_samples(all).count == 3800);
}

TEST_CASE("samples that take longer than their interval leave the program most of its time") {
  constexpr ranklap::Nanoseconds ms = 1'000'000;
  static SampledThread thread;
  static std::atomic<ranklap::Nanoseconds> in_handler{0};
  static std::atomic<ranklap::Nanoseconds> counted{0};
  const auto earlier = std::signal(SIGURG, [](int /*number*/) {
    thread.take_due_samples(ms, [](std::uint64_t /*samples*/, std::uint64_t cpu_ns) {
      const ranklap::Nanoseconds until = cpu_time(CLOCK_THREAD_CPUTIME_ID) + 5 * ms;
      while (cpu_time(CLOCK_THREAD_CPUTIME_ID) < until) continue;
      counted += static_cast<ranklap::Nanoseconds>(cpu_ns);
      if ((in_handler += 5 * ms) == 40 * ms) thread.pause();
    });
  });
  thread.reuse_for(this_thread_id(), ms);
  REQUIRE(thread.create_timer(SIGURG));
  thread.resume();
  while (in_handler < 40 * ms) cpu_time(CLOCK_THREAD_CPUTIME_ID);
  thread.delete_timer();
  std::signal(SIGURG, earlier);
  CHECK(counted.load() > 4 * in_handler);
}

TEST_CASE("a thread is sampled at the first interval for ten seconds, and little more in a day") {
  constexpr ranklap::Nanoseconds first = 10'000'000;
  CHECK(grown_interval(first, 1000 * first) == first);
  int count = 0;
  for (ranklap::Nanoseconds time = 0; time < 86'400'000'000'000; ++count)
    time += grown_interval(first, time);
  CHECK(count == doctest::Approx(10'000).epsilon(0.02));
}

}  // namespace
