// Declares the options of the watchdog.
#pragma once

#include <ranklap/config/option.hpp>

namespace ranklap::detail {

// clang-format off
namespace option {
inline constexpr Option<Nanoseconds> stall{{"watchdog", "stall", ValueType::duration_or_off, "10m", "Save the profile and warn when no thread has entered or left a region or an MPI call for this long. Polls that complete nothing do not count. 0 turns this off."}};
inline constexpr Option<Nanoseconds> stall_iteration{{"watchdog", "stall.iteration", ValueType::duration_or_off, "off", "Also save and warn when one iteration of a loop lasts this long, even if regions inside it go on."}};
inline constexpr Option<std::int64_t> mpi_max_peers{{"watchdog", "mpi.max_peers", ValueType::count, "256", "The most ranks of one communicator whose messages a rank counts, to tell a deadlock from a message that is on its way."}};
inline constexpr Option<Nanoseconds> signal_grace{{"watchdog", "signal.grace", ValueType::duration_or_off, "800ms", "How long a terminating signal is held back, so that the other ranks can save too."}};
inline constexpr Option<Nanoseconds> signal_timeout{{"watchdog", "signal.timeout", ValueType::duration_or_off, "25s", "How long a slow save may delay a signal that ends the process, or its exit."}};
inline constexpr Option<Nanoseconds> checkpoint{{"watchdog", "checkpoint", ValueType::duration_or_off, "off", "Save the rank's profile this often."}};
inline constexpr Option<Nanoseconds> heartbeat{{"watchdog", "heartbeat", ValueType::duration_or_off, "30s", "Refresh a small record of the rank's pace and memory in the job's folder this often, and at once when its memory jumps."}};
inline constexpr Option<std::string> stack_signal{{"watchdog", "stack.signal", ValueType::choice, "auto", "Whether a signal may take the native stack of a running thread. auto sends it only on kernels where it cannot interrupt a system call.", nullptr, "auto|always|never"}};
inline constexpr Option<Nanoseconds> stack_timeout{{"watchdog", "stack.timeout", ValueType::duration_or_off, "2s", "How long a save at a stall waits for the stacks of running threads. Other saves wait a tenth of this."}};
inline constexpr Option<std::int64_t> stack_bytes{{"watchdog", "stack.bytes", ValueType::bytes, "32KiB", "How much of a thread's native stack is saved. Only addresses are kept. 0 turns native stacks off."}};
inline constexpr Option<std::int64_t> stack_depth{{"watchdog", "stack.depth", ValueType::bytes, "32MiB", "How much of a thread's native stack is searched for those addresses."}};
inline constexpr Option<Nanoseconds> activity_interval{{"watchdog", "activity.interval", ValueType::duration_or_off, "15s", "How far back a save's CPU time and bytes moved reach. It is never longer than stall."}};
}  // namespace option
// clang-format on

}  // namespace ranklap::detail
