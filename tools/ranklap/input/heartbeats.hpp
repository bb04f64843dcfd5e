// A LastHeartbeat is a rank's newest heartbeat, with what the command could learn beside it.
#pragma once

#include <ranklap/features/watchdog/heartbeat_format.hpp>

namespace ranklap::command {

// The state of a rank's process is known only if the command runs on its host.
enum class Presence { unknown, alive, stopped, gone };

struct LastHeartbeat : detail::Heartbeat {
  Presence presence = Presence::unknown;
  Nanoseconds age_ns = 0;  // when the command read it, if their clocks agree
};

}  // namespace ranklap::command
