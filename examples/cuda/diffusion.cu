// Heat spreads around a ring, on a GPU. To record steps 100 to 102 alone, kernels included:
//
//   RANKLAP_CONFIG='nvtx(iterations=100-102),loop-report' nsys profile --capture-range=nvtx
//       --nvtx-capture=capture@ranklap --capture-range-end=stop ./diffusion
#include <cuda_runtime.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <utility>
#include <vector>

#include <ranklap/annotate.hpp>

namespace {

constexpr int cells = 1 << 20;
constexpr int block_size = 256;
constexpr int steps = 1000;
constexpr int sweeps_per_step = 10;
constexpr std::size_t bytes = cells * sizeof(double);

void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "diffusion: %s\n", cudaGetErrorString(error));
  std::exit(1);
}

__global__ void sweep(const double* now, double* next) {
  const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  next[i] = 0.5 * now[i] + 0.25 * (now[(i + cells - 1) % cells] + now[(i + 1) % cells]);
}

// A launch returns at once, so "launch" times the host alone. Nsight Systems projects each range
// onto the kernels launched inside it; for the timers, the GPU's time shows in "wait".
void advance(double*& now, double*& next) {
  RANKLAP_FUNCTION();
  for (int i = 0; i < sweeps_per_step; ++i) {
    RANKLAP_SCOPE("launch");
    sweep<<<cells / block_size, block_size>>>(now, next);
    check(cudaGetLastError());
    std::swap(now, next);
  }
  RANKLAP_SCOPE("wait");
  check(cudaDeviceSynchronize());
}

}  // namespace

int main() {
  RANKLAP_FUNCTION();
  std::vector<double> heat(cells);
  heat[cells / 2] = 1;
  double* now = nullptr;
  double* next = nullptr;
  {
    RANKLAP_SCOPE("upload");
    check(cudaMalloc(&now, bytes));
    check(cudaMalloc(&next, bytes));
    check(cudaMemcpy(now, heat.data(), bytes, cudaMemcpyHostToDevice));
  }
  for (int step = 0; step < steps; ++step) {
    RANKLAP_ITERATION("timestep", step);
    advance(now, next);
  }
  {
    RANKLAP_SCOPE("download");
    check(cudaMemcpy(heat.data(), now, bytes, cudaMemcpyDeviceToHost));
    check(cudaFree(now));
    check(cudaFree(next));
  }
  // No heat is lost, and after n sweeps the peak of a unit pulse is close to 1 / sqrt(pi n).
  const double total = std::accumulate(heat.begin(), heat.end(), 0.0);
  const double expected_peak = 1 / std::sqrt(M_PI * steps * sweeps_per_step);
  std::printf("total heat %.9f, peak %.6f (expected %.6f)\n", total, heat[cells / 2],
              expected_peak);
  return std::fabs(total - 1) < 1e-9 && std::fabs(heat[cells / 2] / expected_peak - 1) < 1e-3 ? 0
                                                                                              : 1;
}
