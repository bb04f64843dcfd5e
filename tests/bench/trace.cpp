// What event-trace and loop-report add to a region.
#include <unistd.h>

#include <cstdlib>
#include <string>

#include <ranklap/ranklap.hpp>

#include "bench.hpp"

namespace {

void region() { RANKLAP_SCOPE("region"); }

void iteration() { RANKLAP_ITERATION("step", 7); }

// Measures with a manager of its own, and returns what writing its output cost in nanoseconds.
template <void (*Work)()>
double measure(const std::string& label, const std::string& config, double limit = 0) {
  ranklap::ChannelManager manager;
  if (!manager.add(config + ",output=bench-trace/bench.out")) std::abort();
  manager.start();
  // The median, since here the slow rounds are part of the cost.
  bench::row(label, bench::floors([] { Work(); }, 1, 2), "floors", limit);
  manager.stop();
  const double flush_ns = bench::ns_of([&] { manager.flush(); });
  const auto calls = static_cast<double>(manager.profile().regions.at(0).calls.sum);
  ::unlink("bench-trace/bench.out");
  ::rmdir("bench-trace");
  return flush_ns / calls;
}

}  // namespace

int main() {
  const double write_ns = measure<region>("timed and traced, with room in the buffer",
                                          "event-trace(trace.buffer=256MiB)", 1.5);
  bench::row("writing one event of a trace", write_ns / bench::floor_ns(), "floors");
  measure<region>("timed and traced, spilling to disk", "event-trace(trace.buffer=1MiB)");
  measure<region>("timed and traced, keeping the last",
                  "event-trace(trace.buffer=1MiB,trace.keep=last)");
  measure<region>("timed, and hidden from the trace", "event-trace(exclude_regions=region)");
  measure<iteration>("an iteration under loop-report", "loop-report", 1.5);
  measure<region>("any other region under loop-report", "loop-report");
}
