#include <ranklap/annotate.hpp>

#include "bench.hpp"
#include "parts.hpp"

namespace {

// Not inlined, so that each call looks up the thread's lane again, as real code would.
[[gnu::noinline]] void annotated() { RANKLAP_FUNCTION(); }

}  // namespace

double bench::floors_in_library() {
  return floors([] { annotated(); });
}
