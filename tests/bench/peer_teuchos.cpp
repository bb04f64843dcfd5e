// A start and stop of Trilinos' StackedTimer.
#include <Teuchos_StackedTimer.hpp>

#include "bench.hpp"

int main() {
  Teuchos::StackedTimer timer{"bench"};
  const std::string name = "region";
  const auto region = [&] {
    timer.start(name);
    timer.stop(name);
  };
  bench::row("peer: Teuchos StackedTimer", bench::floors(region), "floors");
}
