// Starts and stops channels inside scopes, and pairs regions wrongly. The ranges must stay
// balanced.
#include <ranklap/ranklap.hpp>

int main(int argc, char** argv) {
  ranklap::ChannelManager channels;
  if (argc != 2 || !channels.add(argv[1])) return 2;
  {
    RANKLAP_SCOPE("starts inside");
    channels.start();
    RANKLAP_SCOPE("after start");
  }
  {
    RANKLAP_SCOPE("stops inside");
    channels.stop();
    RANKLAP_SCOPE("after stop");
  }
  channels.start();
  {
    RANKLAP_SCOPE("closes its child");
    ranklap::begin_region("never ended");
  }
  ranklap::end_region("never begun");
  { RANKLAP_SCOPE("last"); }
  channels.stop();
}
