// The compiled part of the model that rod.py drives. It needs only ranklap's headers, since the
// Python package brings the runtime.
#include <algorithm>
#include <cstddef>
#include <vector>

#include <ranklap/annotate.hpp>

namespace {

std::vector<double> apply_stencil(const double* heat, std::size_t size) {
  RANKLAP_FUNCTION();
  std::vector<double> next(heat, heat + size);
  for (std::size_t i = 1; i + 1 < size; ++i)
    next[i] += 0.25 * (heat[i - 1] - 2 * heat[i] + heat[i + 1]);
  return next;
}

}  // namespace

// Advances the cells by one time step. The first and the last are the neighbours' cells.
extern "C" void diffuse(double* heat, std::size_t size) {
  RANKLAP_FUNCTION();
  const std::vector<double> next = apply_stencil(heat, size);
  std::copy(next.begin(), next.end(), heat);
}
