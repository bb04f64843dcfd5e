// Turns the registers and words that the watchdog saved of a thread into the thread's calls.
#pragma once

#include <string_view>
#include <vector>

#include "symbols/binaries.hpp"

namespace ranklap::command {

struct NativeCall {
  CodePlace place;  // inside the call instruction, in all but the innermost call
  bool is_signal_frame = false;
  // The frames between this call and the next outer one could not be followed. The outer ones were
  // found by searching the stack.
  bool precedes_gap = false;
};

struct NativeStack {
  enum class End { whole, cut, lost };

  std::vector<NativeCall> calls;  // innermost first
  End end = End::lost;
};

// `machine` is that of ProcessState.
NativeStack unwind(const RawStack& stack, std::string_view machine, AddressSpace& space);

}  // namespace ranklap::command
