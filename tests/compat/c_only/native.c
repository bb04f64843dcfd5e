#include <ranklap/ranklap.h>

#if __has_include(<caliper/cali.h>)
#error "Caliper's header names belong to ranklap::caliper alone"
#endif

int main(void) {
  RANKLAP_SCOPE("from C");
  return 0;
}
