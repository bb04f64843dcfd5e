// Tells the process that ranklap measures from its copy (system/process_copy.hpp).
#pragma once

#include <unistd.h>

#include <ranklap/base/release.hpp>

namespace ranklap::detail {

// In the copy this is the id of the original. Otherwise it is 0.
inline pid_t copied_process = 0;

inline pid_t measured_process() noexcept { return copied_process != 0 ? copied_process : getpid(); }

}  // namespace ranklap::detail
