// The cost of a region, in time and in memory.
#include <malloc.h>

#include <future>

#include <ranklap/annotate.hpp>

#include "bench.hpp"
#include "parts.hpp"

namespace {

using bench::floors;

const auto region = [] { RANKLAP_SCOPE("region"); };

#define SIBLING(name) \
  { RANKLAP_SCOPE(name); }
#define FOUR(each, prefix) each(prefix "a") each(prefix "b") each(prefix "c") each(prefix "d")
#define SIXTEEN(each) FOUR(each, "a") FOUR(each, "b") FOUR(each, "c") FOUR(each, "d")
#define NESTED(name) RANKLAP_SCOPE(name);

void siblings() { SIXTEEN(SIBLING) }
void deep() { SIXTEEN(NESTED) }

double two_threads() {
  std::future<double> other = std::async(std::launch::async, [] { return floors(region); });
  const double own = floors(region);
  return std::max(own, other.get());
}

double run_time_pair() {
  const std::string text = "halo exchange";
  const char* volatile name = text.c_str();
  return floors([&] {
    ranklap::begin_region(static_cast<const char*>(name));
    ranklap::end_region(static_cast<const char*>(name));
  });
}

// Every path has a name of its own, which is the worst case.
double bytes_a_path() {
  constexpr int paths = 100'000;
  const auto in_use = [] { return static_cast<double>(mallinfo2().uordblks + mallinfo2().hblkhd); };
  const double before = in_use();
  for (int i = 0; i < paths; ++i) const ranklap::Scope scope{"region " + std::to_string(i)};
  return (in_use() - before) / paths;
}

}  // namespace

void bench::region_rows() {
  row("switched off", floors(region), "floors", 0.05);
  recorded("", [] {
    row("a timed region, literal name", floors(region), "floors", 1.1);
    row("16 siblings in turn", floors([] { siblings(); }, 16), "floors", 1.15);
    row("16 deep", floors([] { deep(); }, 16), "floors", 1.15);
    row("two threads at once", two_threads(), "floors", 1.15);
    row("inside a shared library", floors_in_library(), "floors", 1.25);
    row("a begin/end pair with a run-time name", run_time_pair(), "floors", 1.5);
  });
  recorded("watchdog",
           [] { row("a timed region under the watchdog", floors(region), "floors", 1.1); });
  recorded("profile.samples",
           [] { row("a timed region under profile.samples", floors(region), "floors", 1.15); });
  recorded("overhead=1%",
           [] { row("a very short region under overhead=1%", floors(region), "floors", 0.35); });
  recorded("",
           [] { row("memory while recording, a path and lane", bytes_a_path(), "bytes", 256); });
}
