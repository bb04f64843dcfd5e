// The cost of a count, and of a very short region under the options that say why a run is slow.
// This program has an OpenMP runtime, without which openmp.nest costs nothing.
#include <omp.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include <ranklap/ranklap.hpp>
#include <ranklap/system/thread_usage.hpp>

#include "bench.hpp"

namespace {

using bench::floors;
using bench::row;

const auto region = [] { RANKLAP_SCOPE("region"); };

template <class Work>
void with_options(const std::string& options, const Work& work) {
  const std::string report = "ranklap-bench-options.tmp";
  ranklap::ChannelManager manager;
  if (!manager.add("runtime-profile(output=" + report + ")," + options)) std::abort();
  manager.start();
  {
    RANKLAP_SCOPE("outer");
    work();
  }
  manager.flush();
  std::remove(report.c_str());
}

// Returns the cost on the slower of two threads.
template <class Work>
double in_team(const Work& work) {
  double cost = 0;
#pragma omp parallel num_threads(2) reduction(max : cost)
  cost = work();
  return cost;
}

// A path's first 8,192 calls are all timed, and ever fewer after that.
void short_loop_rows() {
  constexpr int regions = 20'000;
  std::vector<double> costs(21);
  for (double& cost : costs)
    cost = bench::ns_per_call([] { RANKLAP_SCOPE("in a loop"); }, regions) / bench::floor_ns();
  row("a region under overhead=1%, median of 21 loops of 20,000", bench::median(costs), "floors",
      0.3);
  row("  in the first of those loops", costs.front(), "floors");
}

double reading_cost() {
  namespace resource = ranklap::detail::resource;
  ranklap::detail::UsageReader reader;
  const auto read = [&] {
    reader.read(resource::cpu | resource::memory | resource::io, [](const auto&) { std::abort(); });
  };
  std::vector<double> costs(101);
  for (double& cost : costs) cost = bench::ns_per_call(read, 64) / bench::floor_ns();
  return bench::median(costs);
}

}  // namespace

int main() {
  const auto count = [] { RANKLAP_COUNT("cells", 3); };
  row("a count, switched off", floors(count), "floors", 0.05);
  with_options("", [&] {
    row("a count, literal name", floors(count), "floors", 0.3);
    const char* volatile name = "cells";
    row("a count, run-time name",
        floors([&] { ranklap::add_count(static_cast<const char*>(name), 3); }), "floors");
  });
  with_options("overhead=1%", short_loop_rows);
  row("one reading of CPU time, memory and I/O", reading_cost(), "floors");
  with_options("profile.cpu,profile.memory,profile.io", [] {
    row("a very short region with profile.cpu, .memory and .io", floors(region), "floors", 1.15);
  });
  with_options(bench::all_options, [&] {
    row("a very short region with all options", floors(region), "floors", 1.15);
    const auto inside_own_region = [] {
      RANKLAP_SCOPE("own");
      return floors(region);
    };
    row("  in a team of two", in_team(inside_own_region), "floors");
    row("  as a worker's outermost region", in_team([] { return floors(region); }), "floors");
    row("a count on a worker that has no region open", in_team([&] { return floors(count); }),
        "floors");
  });
}
