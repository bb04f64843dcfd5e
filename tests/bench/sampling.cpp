// How far the estimates of overhead=1% are from the truth: the same work, timed whole with no
// annotation inside. The two run in turns, so that both see the same machine.
#include <cmath>
#include <cstdint>
#include <vector>

#include <ranklap/annotate.hpp>

#include "bench.hpp"
#include "parts.hpp"

namespace {

// The fences keep the work from overlapping its neighbours, so that it has a cost of its own.
[[gnu::noinline]] void work(unsigned steps) {
  std::uint64_t value = 1;
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  for (unsigned i = 0; i < steps; ++i) {
    value *= value + 3;
    __asm__ __volatile__("" : "+r"(value));
  }
#ifdef __x86_64__
  __builtin_ia32_lfence();
#endif
}

// Loads that miss the caches, with no fence: one call's overlap the next one's.
[[gnu::noinline]] void gather(unsigned loads) {
  static const std::vector<unsigned> table(std::size_t{1} << 25U, 1);
  static std::uint64_t random = 1;
  unsigned sum = 0;
  for (unsigned i = 0; i < loads; ++i) {
    random = random * 6364136223846793005U + 1;
    sum += table[random >> 39U];
  }
  __asm__ __volatile__("" : : "r"(sum));
}

// Pseudo-random, and the same for each i.
bool one_in(unsigned period, unsigned i) {
  return ((i * 0x9e3779b97f4a7c15U >> 20U) * 0xbf58476d1ce4e5b9U >> 32U) % period == 0;
}

template <void (*Work)(unsigned) = work>
void error_row(const std::string& name, unsigned (*steps_of)(unsigned)) {
  Work(1);
  constexpr unsigned batch = 4000;
  double truth = 0;
  const ranklap::Profile profile = bench::recorded("overhead=1%", [&] {
    for (unsigned first = 0; first < 1000 * batch; first += batch) {
      truth += bench::ns_of([&] {
        for (unsigned i = first; i < first + batch; ++i) Work(steps_of(i));
      });
      for (unsigned i = first; i < first + batch; ++i) {
        const unsigned steps = steps_of(i);
        const ranklap::Scope scope{name};
        Work(steps);
      }
    }
  });
  const ranklap::Region& region = *profile.find({name});
  bench::row("error of overhead=1%: " + name + (region.estimated ? "" : " (all timed)"),
             100 * std::fabs(region.inclusive_ns.sum - truth) / truth, "%", 5);
}

}  // namespace

void bench::sampling_rows() {
  error_row("constant", [](unsigned /*i*/) { return 200U; });
  error_row("period 2", [](unsigned i) { return i % 2 == 0 ? 100U : 400U; });
  error_row("period 64", [](unsigned i) { return i % 64 == 0 ? 6000U : 150U; });
  error_row("bimodal, 1 in 10", [](unsigned i) { return one_in(10, i) ? 1500U : 100U; });
  error_row("bimodal, 1 in 1000", [](unsigned i) { return one_in(1000, i) ? 100'000U : 150U; });
  error_row("ten times slower after 90%", [](unsigned i) { return i < 3'600'000 ? 150U : 1500U; });
  error_row<gather>("memory-bound", [](unsigned /*i*/) { return 80U; });
}
