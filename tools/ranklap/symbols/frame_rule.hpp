// A FrameRule says how to find a function's caller from one address in it. It is one row of the
// call frame information that compilers put in every binary, with or without -g.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace ranklap::command {

struct FrameRule {
  struct Operation {
    std::uint8_t code;  // one of DWARF's DW_OP_ codes
    std::uint64_t first;
    std::uint64_t second;
  };
  using Expression = std::vector<Operation>;

  // The canonical frame address is the stack pointer before the call.
  Expression frame_address;
  // Each gives the place of a register of the caller's. Other registers are unchanged.
  std::vector<std::pair<std::size_t, Expression>> saved;
  std::size_t return_register = 0;
  bool is_outermost = false;     // the thread's first function
  bool is_signal_frame = false;  // made by the kernel, to call a signal handler
};

}  // namespace ranklap::command
