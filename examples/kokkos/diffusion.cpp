// Kokkos kernels under the program's own regions. The program links ranklap::kokkos.
//
//   RANKLAP_CONFIG=runtime-report,profile.kokkos,kokkos.fence ./kokkos_diffusion
#include <Kokkos_Core.hpp>
#include <cstdio>
#include <utility>

#include <ranklap/annotate.hpp>

namespace {

using Field = Kokkos::View<double*>;
constexpr int cells = 20'000;

void diffuse(const Field& now, const Field& next) {
  RANKLAP_FUNCTION();
  Kokkos::parallel_for(
      "stencil", Kokkos::RangePolicy<>{1, cells - 1},
      KOKKOS_LAMBDA(int i) { next(i) = 0.25 * now(i - 1) + 0.5 * now(i) + 0.25 * now(i + 1); });
}

double total_heat(const Field& field) {
  RANKLAP_FUNCTION();
  double total = 0;
  Kokkos::parallel_reduce(
      "sum", cells, KOKKOS_LAMBDA(int i, double& sum) { sum += field(i); }, total);
  return total;
}

}  // namespace

int main(int argc, char** argv) {
  const Kokkos::ScopeGuard kokkos{argc, argv};
  Field now{"now", cells};
  Field next{"next", cells};
  Kokkos::deep_copy(now, 1.0);
  for (int step = 0; step < 20; ++step) {
    RANKLAP_ITERATION("timestep", step);
    diffuse(now, next);
    std::swap(now, next);
  }
  std::printf("heat left: %.3f\n", total_heat(now));
}
