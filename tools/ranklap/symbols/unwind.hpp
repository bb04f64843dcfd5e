// Turns the registers and words that the watchdog saved of a thread into the thread's calls.
#pragma once

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

#include "symbols/binaries.hpp"
#include "symbols/frame_step.hpp"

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

// How well the instruction before a return address fits the function that returns there.
enum class Fit { no, possible, exact };

inline Fit fit_of(const CodePlace& caller, const CodePlace& callee) {
  using Kind = CallInstruction::Kind;
  if (!caller.is_usable()) return caller.binary != nullptr ? Fit::possible : Fit::no;
  const FrameRule* const rule = caller.binary->rule_at(caller.address);
  if (rule != nullptr && rule->is_signal_frame) return Fit::possible;
  const CallInstruction call = caller.binary->call_before(caller.address + 1);
  if (call.kind == Kind::none) return Fit::no;
  if (call.kind == Kind::indirect) return Fit::possible;
  const bool is_same_file = caller.binary == callee.binary;
  if (!callee.is_usable()) return call.kind == Kind::imported ? Fit::possible : Fit::no;
  const Address function = callee.function();
  if (call.kind == Kind::imported) {
    if (callee.binary->file().has_name(function, call.symbol)) return Fit::exact;
    return is_same_file ? Fit::no : Fit::possible;  // The function may have ended in a tail call.
  }
  if (!is_same_file) return Fit::no;
  if (call.target == function) return Fit::exact;
  return caller.binary->has_jump(call.target, function) ? Fit::possible : Fit::no;
}

// Counts the calls among the first `most` that their callers' instructions do not bear out.
inline int misfits_in(const NativeStack& stack, std::size_t most = SIZE_MAX) {
  int misfits = 0;
  for (std::size_t i = 1; i < stack.calls.size() && i <= most; ++i) {
    const NativeCall& callee = stack.calls[i - 1];
    if (callee.is_signal_frame || callee.precedes_gap) continue;
    misfits += fit_of(stack.calls[i].place, callee.place) == Fit::no ? 1 : 0;
  }
  return misfits;
}

class Unwinder {
 public:
  Unwinder(const RawStack& stack, std::size_t stack_pointer, AddressSpace& space)
      : stack_(stack), stack_pointer_(stack_pointer), space_(space) {}

  NativeStack unwind() {
    FrameRegisters registers;
    for (const auto& [number, value] : stack_.registers) {
      if (static_cast<std::size_t>(number) < FrameRegisters::count)
        registers.set(static_cast<std::size_t>(number), value);
    }
    registers.set(stack_pointer_, stack_.sp);
    registers.pc = stack_.pc;
    return walk(registers, {});
  }

 private:
  using End = NativeStack::End;

  // Searches may nest, and this says which ones a walk is part of.
  struct Search {
    int depth = 0;
    bool is_across_gap = false;
  };

  CodePlace place_of(const FrameRegisters& registers) const {
    return space_.place_of(registers.pc - (registers.is_after_call ? 1 : 0));
  }

  NativeStack walk(FrameRegisters registers, Search search) {
    constexpr int deepest_search = 4;
    NativeStack found;
    while (steps_left_-- > 0) {
      const CodePlace place = place_of(registers);
      const FrameRule* const rule =
          place.binary != nullptr ? place.binary->rule_at(place.address) : nullptr;
      found.calls.push_back({place, rule != nullptr && rule->is_signal_frame});
      if (rule != nullptr && rule->is_outermost) {
        found.end = End::whole;
        break;
      }
      FrameStep step{stack_, stack_pointer_, registers};
      if (const auto caller = rule != nullptr ? step.caller_by(*rule) : std::nullopt) {
        registers = *caller;
        continue;
      }
      if (search.depth++ == deepest_search) break;
      // On AArch64, a function that calls no other keeps its return address in a register.
      const bool lacks_return_address = !registers.is_after_call && !step.first_read;
      NativeStack outer;
      if (step.lacking_register) {
        // The size comes from a few bytes of code, so it may be wrong.
        const Address size = least_frame_size(place.binary->file(), place.address);
        outer = search_frame(registers, *rule, *step.lacking_register, size, search);
        if (outer.calls.empty() && size > 0)
          outer = search_frame(registers, *rule, *step.lacking_register, 0, search);
      } else if (stack_.is_cut && step.has_read_past_end) {
        outer.end = End::cut;
      } else if ((rule == nullptr || lacks_return_address) && !search.is_across_gap) {
        outer = search_across_gap(registers, rule != nullptr, search);
        // The kernel's own code has few and small frames, and calls nothing else.
        found.calls.back().precedes_gap =
            !outer.calls.empty() && (place.binary == nullptr || !place.binary->is_in_kernel());
      }
      found.calls.insert(found.calls.end(), outer.calls.begin(), outer.calls.end());
      found.end = outer.end;
      break;
    }
    return found;
  }

  // /proc does not give a blocked thread's frame pointer. So each word of the stack is tried as the
  // one that the rule reads first, until the caller fits and the walk reaches the thread's start.
  NativeStack search_frame(FrameRegisters registers, const FrameRule& rule, std::size_t lacking,
                           Address least_size, Search search) {
    const CodePlace callee = place_of(registers);
    const Address probe = registers.values[stack_pointer_] + (Address{1} << 20U);
    registers.set(lacking, probe);
    FrameStep probing{stack_, stack_pointer_, registers};
    probing.caller_by(rule);
    NativeStack best;
    Fit best_fit = Fit::no;
    for (const auto& word : stack_.words) {
      if (!probing.first_read || steps_left_-- <= 0) break;
      if (stack_.sp + word.first < registers.values[stack_pointer_] + least_size) continue;
      registers.set(lacking, stack_.sp + word.first + (probe - *probing.first_read));
      const auto caller = FrameStep{stack_, stack_pointer_, registers}.caller_by(rule);
      const Fit fit = caller ? fit_of(place_of(*caller), callee) : Fit::no;
      if (fit == Fit::no || (best_fit != Fit::no && fit != Fit::exact)) continue;
      NativeStack found = walk(*caller, search);
      if (found.end == End::lost) continue;
      // Frames of a call that has returned can lie unchanged in a large local array. They come
      // first, but where they join the live frames, the call instruction does not fit.
      if (best_fit == Fit::no || misfits_in(found) < misfits_in(best) ||
          (best_fit != Fit::exact && !has_function(best, callee))) {
        best = std::move(found);
        best_fit = fit;
      }
      if (best_fit == Fit::exact && misfits_in(best) == 0) break;
    }
    return best;
  }

  // Goes on after a function that has no rule, from the first return address that fits.
  NativeStack search_across_gap(const FrameRegisters& inner, bool follows_any_call, Search search) {
    search.is_across_gap = true;
    const CodePlace callee = place_of(inner);
    const bool is_x86 = stack_pointer_ == 7;
    // After a call to a bad address, AArch64 has the return address only in its link register.
    constexpr std::size_t link_register = 30;
    if (!is_x86 && callee.binary == nullptr && !inner.is_after_call &&
        inner.states[link_register] == FrameRegisters::State::known) {
      FrameRegisters caller = inner;
      caller.pc = inner.values[link_register];
      caller.is_after_call = true;
      caller.states[link_register] = FrameRegisters::State::unknown;
      NativeStack found = walk(caller, search);
      if (found.end != End::lost && misfits_in(found, 2) == 0) return found;
    }
    for (const auto& [distance, word] : stack_.words) {
      if (stack_.sp + distance < inner.values[stack_pointer_]) continue;
      FrameRegisters caller;
      caller.pc = word;
      caller.is_after_call = true;
      const CodePlace place = place_of(caller);
      if (!place.is_usable()) continue;
      const bool is_call =
          place.binary->call_before(place.address + 1).kind != CallInstruction::Kind::none;
      if (follows_any_call ? !is_call : fit_of(place, callee) == Fit::no) continue;
      // x86-64 pushes the return address last. AArch64 saves it near the bottom of a frame of
      // unknown size, and the caller's frame pointer, which is beside it, is mostly the caller's
      // stack pointer too.
      const std::optional<Address> beside =
          is_x86 ? std::nullopt : saved_word(stack_, distance - 8);
      caller.set(stack_pointer_, beside.value_or(stack_.sp + distance + 8));
      NativeStack found = walk(caller, search);
      if (found.end != End::lost && misfits_in(found, 2) == 0) return found;
      if (steps_left_ <= 0) break;
    }
    return {};
  }

  static bool has_function(const NativeStack& stack, const CodePlace& place) {
    return std::any_of(stack.calls.begin(), stack.calls.end(), [&](const NativeCall& call) {
      return call.place.binary == place.binary && call.place.function() == place.function();
    });
  }

  const RawStack& stack_;
  const std::size_t stack_pointer_;
  AddressSpace& space_;
  // This bounds the time that any stack takes, even one from a damaged file.
  std::int64_t steps_left_ = 1000 + 32 * static_cast<std::int64_t>(stack_.words.size());
};

// `machine` is that of ProcessState.
inline NativeStack unwind(const RawStack& stack, std::string_view machine, AddressSpace& space) {
  if (machine == "x86_64") return Unwinder{stack, 7, space}.unwind();
  if (machine == "aarch64") return Unwinder{stack, 31, space}.unwind();
  return {{{space.place_of(stack.pc)}}};
}

}  // namespace ranklap::command
