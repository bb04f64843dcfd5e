// What the preloaded bridge adds to a start and a stop of one of GPTL's timers. The program runs
// itself again with the bridge, and takes turns with a second GPTL that the bridge cannot reach.
#include <dlfcn.h>
#include <unistd.h>

#include <ranklap/record/attachment.hpp>

#include "../bridges/gptl_stand_in.h"
#include "bench.hpp"

namespace {

template <class Function>
Function* own_function(const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen(OTHER_GPTL, RTLD_NOW | RTLD_DEEPBIND), name));
}

template <class... Argument>
double added_floors(const char* start_name, int (*start)(Argument...), const char* stop_name,
                    int (*stop)(Argument...), Argument... arguments) {
  const auto ns_of_pair = [&](auto* first, auto* second) {
    return bench::ns_per_call([&] {
      first(arguments...);
      second(arguments...);
    });
  };
  auto* const own_start = own_function<int(Argument...)>(start_name);
  auto* const own_stop = own_function<int(Argument...)>(stop_name);
  // As in bench::floors, each figure is the round that one in 20 beats.
  std::vector<double> bridged;
  std::vector<double> alone;
  std::vector<double> floors;
  for (int round = 0; round < 1500; ++round) {
    bridged.push_back(ns_of_pair(start, stop));
    alone.push_back(ns_of_pair(own_start, own_stop));
    floors.push_back(bench::floor_ns());
  }
  for (auto* times : {&bridged, &alone, &floors}) std::sort(times->begin(), times->end());
  const std::size_t place = floors.size() / 20;
  return (bridged[place] - alone[place]) / floors[place];
}

}  // namespace

int main(int count, char** words) {
  if (count == 1) {
    execlp("env", "env", "LD_PRELOAD=" PRELOAD_LIBRARY ":" BRIDGE_LIBRARY,
           "RANKLAP_CONFIG=runtime-report(output=/dev/null),profile.gptl", words[0], "again",
           nullptr);
    return 1;
  }
  GPTLinitialize();
  own_function<int()>("GPTLinitialize")();
  const double from_c = added_floors("GPTLstart", GPTLstart, "GPTLstop", GPTLstop, "apply_stencil");
  const double from_fortran = added_floors("gptlstart_", gptlstart_, "gptlstop_", gptlstop_,
                                           "apply_stencil   ", std::size_t{16});
  if (ranklap::detail::ranklap_thread_state_v1.lane == nullptr) return 1;  // Nothing was recorded.
  bench::row("a bridged GPTL timer, more than GPTL's own", from_c, "floors", 2);
  bench::row("  from Fortran", from_fortran, "floors", 2);
}
