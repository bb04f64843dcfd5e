// A FrameRule says how to find a function's caller from one address in it. It is one row of the
// call frame information that compilers put in every binary, with or without -g.
#pragma once

#include <elfutils/libdw.h>

#include <array>
#include <cstdlib>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace ranklap::command {

struct FrameRule {
  using Expression = std::vector<Dwarf_Op>;

  // The canonical frame address is the stack pointer before the call.
  Expression frame_address;
  // Each gives the place of a register of the caller's. Other registers are unchanged.
  std::vector<std::pair<std::size_t, Expression>> saved;
  std::size_t return_register = 0;
  bool is_outermost = false;     // the thread's first function
  bool is_signal_frame = false;  // made by the kernel, to call a signal handler
};

inline std::optional<FrameRule> read_rule(Dwarf_CFI* table, Dwarf_Addr address) {
  constexpr int registers = 32;
  Dwarf_Frame* row = nullptr;
  if (dwarf_cfi_addrframe(table, address, &row) != 0) return std::nullopt;
  const std::unique_ptr<void, void (*)(void*)> owner{row, std::free};
  FrameRule rule;
  const int return_register = dwarf_frame_info(row, nullptr, nullptr, &rule.is_signal_frame);
  Dwarf_Op* operations = nullptr;
  std::size_t count = 0;
  if (return_register < 0 || return_register >= registers ||
      dwarf_frame_cfa(row, &operations, &count) != 0)
    return std::nullopt;
  rule.return_register = static_cast<std::size_t>(return_register);
  rule.frame_address.assign(operations, operations + count);
  for (int number = 0; number < registers; ++number) {
    std::array<Dwarf_Op, 3> room{};
    if (dwarf_frame_register(row, number, room.data(), &operations, &count) != 0) continue;
    if (count > 0)
      rule.saved.emplace_back(number, FrameRule::Expression(operations, operations + count));
    // This is how libdw says that the return address is undefined.
    if (number == return_register && count == 0 && operations != nullptr) rule.is_outermost = true;
  }
  return rule;
}

}  // namespace ranklap::command
