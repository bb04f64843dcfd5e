// Applies a FrameRule to a saved stack, which gives the caller's registers. libdw's own unwinder
// cannot go on without a register, and would read every binary again for each rank.
#pragma once

#include <dwarf.h>

#include <algorithm>
#include <array>
#include <optional>

#include <ranklap/profile/process_state.hpp>

#include "symbols/frame_rule.hpp"

namespace ranklap::command {

using detail::Address;

struct FrameRegisters {
  // A register is `unknown` if the save lacks it, and `no_address` if it was read from a word of
  // the stack that the save has left out, since that word pointed neither to code nor up the stack.
  enum class State : unsigned char { unknown, known, no_address };

  void set(std::size_t number, std::optional<Address> value) {
    states[number] = value ? State::known : State::no_address;
    values[number] = value.value_or(0);
  }

  static constexpr std::size_t count = 32;
  std::array<Address, count> values{};  // by the register's DWARF number
  std::array<State, count> states{};
  Address pc = 0;
  bool is_after_call = false;  // whether `pc` is a return address
};

// Returns the word at that distance from the stack pointer, if the save has it.
inline std::optional<Address> saved_word(const RawStack& stack, Address distance) {
  const auto found = std::lower_bound(stack.words.begin(), stack.words.end(),
                                      std::pair<Address, Address>{distance, 0});
  if (found == stack.words.end() || found->first != distance) return std::nullopt;
  return found->second;
}

class FrameStep {
 public:
  FrameStep(const RawStack& stack, std::size_t stack_pointer, const FrameRegisters& callee)
      : stack_(stack), stack_pointer_(stack_pointer), callee_(callee) {}

  // Returns nothing if the caller cannot be found. The members below then say why.
  std::optional<FrameRegisters> caller_by(const FrameRule& rule) {
    const std::optional<Address> frame_address = evaluate(rule.frame_address);
    if (!frame_address) return std::nullopt;
    frame_address_ = *frame_address;
    FrameRegisters caller = callee_;
    // The return address comes first, so that `first_read` is its place.
    for (const bool is_return : {true, false}) {
      for (const auto& [number, place] : rule.saved) {
        if ((number == rule.return_register) == is_return) restore(caller, number, place);
      }
    }
    if (caller.states[rule.return_register] != FrameRegisters::State::known) return std::nullopt;
    caller.pc = caller.values[rule.return_register];
    caller.is_after_call = !rule.is_signal_frame;
    if (caller.is_after_call) caller.states[rule.return_register] = FrameRegisters::State::unknown;
    caller.set(stack_pointer_, frame_address_);
    // Only a function that has called no other can do without a frame.
    const Address before = callee_.values[stack_pointer_];
    if (frame_address_ < before || (frame_address_ == before && callee_.is_after_call))
      return std::nullopt;
    return caller;
  }

  std::optional<std::size_t> lacking_register;  // unknown, but needed by the rule
  std::optional<Address> first_read;            // the first word that the rule read
  bool has_read_past_end = false;

 private:
  void restore(FrameRegisters& caller, std::size_t number, const FrameRule::Expression& place) {
    if (const Dwarf_Op& first = place.front(); first.atom == DW_OP_regx) {
      caller.set(number, value_of(first.number));
      return;
    }
    const std::optional<Address> result = evaluate(place);
    if (!result || place.back().atom == DW_OP_stack_value) {
      caller.set(number, result);
    } else if (*result >= stack_.sp) {  // Below it, the function has restored the register already.
      caller.set(number, word_at(*result));
    }
  }

  std::optional<Address> word_at(Address address) {
    if (!first_read) first_read = address;
    const Address distance = address - stack_.sp;
    if (stack_.words.empty() || stack_.words.back().first < distance) has_read_past_end = true;
    return saved_word(stack_, distance);
  }

  std::optional<Address> value_of(std::uint64_t number) {
    constexpr std::size_t x86_stack_pointer = 7;
    constexpr std::size_t x86_program_counter = 16;
    if (stack_pointer_ == x86_stack_pointer && number == x86_program_counter) return callee_.pc;
    if (number >= FrameRegisters::count) return std::nullopt;
    if (callee_.states[number] == FrameRegisters::State::known) return callee_.values[number];
    if (callee_.states[number] == FrameRegisters::State::unknown) lacking_register = number;
    return std::nullopt;
  }

  static std::optional<Address> plus(std::optional<Address> value, Address more) {
    return value ? std::optional{*value + more} : std::nullopt;
  }

  static std::optional<Address> combine(unsigned code, Address a, Address b) {
    switch (code) {
      case DW_OP_plus:
        return a + b;
      case DW_OP_minus:
        return a - b;
      case DW_OP_mul:
        return a * b;
      case DW_OP_and:
        return a & b;
      case DW_OP_shl:
        return a << (b & 63U);
      case DW_OP_ge:
        return a >= b ? 1 : 0;
      default:
        return std::nullopt;
    }
  }

  // It knows the operations that compilers, linkers and the C library use in these rules.
  std::optional<Address> evaluate(const FrameRule::Expression& expression) {
    std::array<Address, 8> operands{};
    std::size_t size = 0;
    for (const auto& [code, first, second, offset] : expression) {
      if (code == DW_OP_stack_value) break;
      std::optional<Address> result;
      if (code == DW_OP_call_frame_cfa) {
        result = frame_address_;
      } else if (code == DW_OP_bregx) {
        result = plus(value_of(first), second);
      } else if (code >= DW_OP_breg0 && code <= DW_OP_breg31) {
        result = plus(value_of(Address{code} - DW_OP_breg0), first);
      } else if (code >= DW_OP_lit0 && code <= DW_OP_lit31) {
        result = Address{code} - DW_OP_lit0;
      } else if (code >= DW_OP_const1u && code <= DW_OP_consts) {
        result = first;
      } else if (code == DW_OP_plus_uconst && size >= 1) {
        result = operands[--size] + first;
      } else if (code == DW_OP_deref && size >= 1) {
        result = word_at(operands[--size]);
      } else if (size >= 2) {
        size -= 2;
        result = combine(code, operands[size], operands[size + 1]);
      }
      if (!result || size == operands.size()) return std::nullopt;
      operands[size++] = *result;
    }
    return size > 0 ? std::optional{operands[size - 1]} : std::nullopt;
  }

  const RawStack& stack_;
  const std::size_t stack_pointer_;
  const FrameRegisters& callee_;
  Address frame_address_ = 0;
};

}  // namespace ranklap::command
