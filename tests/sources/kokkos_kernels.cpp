// A Kokkos program with no trace of ranklap, and known counts.
#include <Kokkos_Core.hpp>
#include <cstdint>
#include <cstdio>

int main(int argc, char** argv) {
  const Kokkos::ScopeGuard kokkos{argc, argv};
  constexpr int size = 1000;
  const Kokkos::View<double*> a{"a", size};
  { const Kokkos::View<double*> scratch{"scratch", 500 * size}; }
  const Kokkos::View<double*> b{"b", size};
  double total = 0;
  for (int step = 0; step < 3; ++step) {
    Kokkos::Profiling::pushRegion("step");
    for (int sweep = 0; sweep < 4; ++sweep) {
      Kokkos::parallel_for(
          "add", size, KOKKOS_LAMBDA(int i) { a(i) += 1; });
    }
    Kokkos::parallel_reduce(
        "total", size, KOKKOS_LAMBDA(int i, double& sum) { sum += a(i); }, total);
    Kokkos::parallel_scan(
        "prefix", size, KOKKOS_LAMBDA(int i, double& sum, bool) { sum += a(i); });
    Kokkos::deep_copy(b, a);
    Kokkos::Profiling::popRegion();
  }
  // Kokkos 3.4 tells tools of no fence by itself.
  std::uint64_t fence = 0;
  Kokkos::Tools::beginFence("last fence", 0, &fence);
  Kokkos::Tools::endFence(fence);
  std::printf("total %.0f\n", total);
}
