// How every benchmark measures and prints. A cost is a ratio to the floor, two back-to-back clock
// reads, measured in turns with it so that both see the same machine.
#pragma once

#include <algorithm>
#include <cstdio>
#include <string>
#include <vector>

#include <ranklap/record/clock.hpp>

namespace bench {

// These are the options that say why a run is slow.
inline const std::string all_options = "profile.cpu,profile.memory,profile.io,profile.samples,openmp.nest";

// Keeps the compiler from merging or dropping the work around it.
inline void barrier() { __asm__ __volatile__("" ::: "memory"); }

template <class Work>
double ns_of(const Work& work) {
  const std::int64_t start = ranklap::detail::steady_ns();
  work();
  return static_cast<double>(ranklap::detail::steady_ns() - start);
}

inline double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

// The time of one call of `work`, in a batch short enough to fit between two interruptions.
template <class Work>
[[gnu::noinline]] double ns_per_call(const Work& work, int calls = 4096) {
  const double total = ns_of([&] {
    for (int i = 0; i < calls; ++i) {
      work();
      barrier();
    }
  });
  return total / calls;
}

inline double floor_ns() {
  return ns_per_call([] {
    ranklap::detail::read_counter();
    ranklap::detail::read_counter();
  });
}

// For comparing with something too long to take turns with.
inline double steady_floor_ns() {
  std::vector<double> times(101);
  std::generate(times.begin(), times.end(), floor_ns);
  return median(times);
}

// The cost in floors of one of the `units` that a call of `work` does. A shared core slows whole
// stretches of rounds, so each side is the round that one in `beaten_by_one_in` beats.
template <class Work>
double floors(const Work& work, int units = 1, std::size_t beaten_by_one_in = 20) {
  constexpr std::size_t rounds = 1500;
  std::vector<double> costs(rounds);
  std::vector<double> floor_costs(rounds);
  for (std::size_t round = 0; round < rounds; ++round) {
    costs[round] = ns_per_call(work, std::max(4096 / units, 1)) / units;
    floor_costs[round] = floor_ns();
  }
  std::sort(costs.begin(), costs.end());
  std::sort(floor_costs.begin(), floor_costs.end());
  return costs[rounds / beaten_by_one_in] / floor_costs[rounds / beaten_by_one_in];
}

// One row of the table. A `limit` of 0 is none, as for a peer.
inline void row(const std::string& work, double value, const char* unit, double limit = 0) {
  std::printf("%-62s %9.3f %-8s", work.c_str(), value, unit);
  if (limit > 0) std::printf(" %7g  %s", limit, value <= limit ? "ok" : "OVER");
  std::printf("\n");
  std::fflush(stdout);
}

}  // namespace bench
