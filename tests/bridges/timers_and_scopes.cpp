// GPTL's timers overlap the program's own regions, both ways round.
#include <ranklap/annotate.hpp>

#include "gptl_stand_in.h"

// A function is no timer, so each level of its recursion has a row.
static void descend(int levels) {  // NOLINT(misc-no-recursion)
  RANKLAP_FUNCTION();
  if (levels > 1) descend(levels - 1);
}

int main() {
  GPTLinitialize();
  descend(12);
  for (int step = 0; step < 5000; ++step) {
    RANKLAP_ITERATION("step", step);
    {
      RANKLAP_SCOPE("post");
      GPTLstart("exchange");
    }
    {
      RANKLAP_SCOPE("wait");
      GPTLstop("exchange");
      GPTLstop("wait");  // This is no timer.
      RANKLAP_SCOPE("unpack");
    }
    RANKLAP_SCOPE("rest");
    // A model's own wrapper may call each of its tools with one name, and in one order.
    ranklap::begin_region("both");
    GPTLstart("both");
    ranklap::end_region("both");
    GPTLstop("both");
  }
}
