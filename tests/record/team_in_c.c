// Three threads count 30 cells in a region, and 3 rows outside their own regions.
#include <ranklap/ranklap.h>

int main(void) {
  RANKLAP_SCOPE("solve");
#pragma omp parallel num_threads(3)
  {
    ranklap_add_count("rows", 1);
    RANKLAP_SCOPE("sweep");
    RANKLAP_COUNT("cells", 10);
  }
  return 0;
}
