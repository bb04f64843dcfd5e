#include <ranklap/ranklap.hpp>

#include "bench.hpp"

int main() {
  const auto region = [] { RANKLAP_SCOPE("region"); };
  bench::row("switched off", bench::floors(region), "floors", 0.05);
  ranklap::ChannelManager manager;
  manager.start();
  bench::row("a timed region, literal name", bench::floors(region), "floors", 1.1);
  manager.flush();
}
