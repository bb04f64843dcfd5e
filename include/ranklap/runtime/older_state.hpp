// The variable through which parts that were built with ranklap 0.1 meet. Defining it here makes
// them use this copy, which shows whether one of them has started a runtime of its own.
#pragma once

#include <ranklap/record/attachment.hpp>

namespace ranklap::detail {

extern "C" {
[[gnu::visibility("default")]] inline OlderState ranklap_state_v1{
    &ranklap_state_v1.own_gate, gate_on | gate_slow, nullptr, nullptr};
}

// While this runtime serves 0.1's annotations, 0.1's managers follow OlderState::runtime without
// checking it. They take these zeros for the runtime of a forked parent, and so do nothing.
alignas(64) inline char older_runtime_placeholder[16384];

// Returns the file that holds a running runtime of 0.1, or null if there is none.
inline const char* file_of_older_runtime() noexcept {
  const Recording* recording = acquire(ranklap_state_v1.recording);
  if (recording == nullptr || acquire(ranklap_state_v1.runtime) == older_runtime_placeholder)
    return nullptr;
  return file_holding(recording->functions);
}

}  // namespace ranklap::detail
