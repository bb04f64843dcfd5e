// Finds the callers of a sample, in the signal handler. It goes from one return address to the next
// by the binaries' own rules. So large arrays on the stack cost nothing, and no data of the
// program's is taken for an address. It waits for no lock, and no read of it can fault.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <ranklap/features/samples/unwind_table.hpp>
#include <ranklap/record/cpu_samples.hpp>
#include <ranklap/system/code_mappings.hpp>

namespace ranklap::detail {

// Each sampled thread has one, which only its own handler uses.
class StackWalker {
 public:
  // `mapping` is that of the interrupted instruction. The result lasts until the next call.
  SampledCallers walk(const Registers& registers, const CodeMapping& mapping,
                      CodeMappings& mappings) noexcept {
    registers_ = registers;
    known_ = UINT64_MAX;
    size_ = 0;
    stack_.reset();
    code_.reset();
    UnwindRule rule = first_rule(mapping, registers.back());
    for (int step = 0; step < most_steps && rule.is_known() && size_ < calls_.size(); ++step) {
      if (rule.is_outermost()) return {calls_.data(), size_, true};
      const std::uint64_t address = step_out(rule) - 1;
      if (is_stuck_) break;
      CachedRule& cached = call_rules_[hash_of(address) % call_rules_.size()];
      if (cached.address != address && !follows_call(address + 1)) {
        // A signal handler or a coroutine returns to code that made no call. Anything else shows
        // that some rule was wrong, and then no caller so far can be trusted.
        if (mappings.find_known(address) == nullptr) size_ = 0;
        break;
      }
      const CodeMapping* const file =
          mapping.contains(address) ? &mapping : mapping_of(address, mappings);
      if (file == nullptr) return {};
      if (cached.address != address || cached.mapping != file)
        cached = {address, file, row_at(*file, address).rule};
      add_call({file, address});
      rule = cached.rule;
    }
    return {calls_.data(), size_, false};
  }

 private:
  using Kind = ValueRule::Kind;

  static constexpr int most_steps = 8192;
  static constexpr std::size_t most_calls = 512;

  struct CachedRule {
    std::uint64_t address = 0;
    const CodeMapping* mapping = nullptr;
    UnwindRule rule;
  };

  struct CachedRow {
    const CodeMapping* mapping = nullptr;
    UnwindRow row;
  };

  static std::uint64_t hash_of(std::uint64_t address) noexcept {
    return address * 0x9e3779b97f4a7c15U >> 32U;
  }

  // Samples fall all over a loop, so nearby instructions share a place in the cache.
  UnwindRule first_rule(const CodeMapping& mapping, std::uint64_t address) noexcept {
    CachedRow& cached = first_rows_[hash_of(address / 512) % first_rows_.size()];
    if (cached.mapping != &mapping || address < cached.row.start || address >= cached.row.end)
      cached = {&mapping, row_at(mapping, address)};
    return cached.row.rule;
  }

  UnwindRow row_at(const CodeMapping& mapping, std::uint64_t address) noexcept {
    if (mapping.path.empty() || stack_pointer_register == 0) return {};
    return UnwindTable::row_at(code_, mapping.file_start, address);
  }

  // Asking `mappings` takes a system call, so each is asked for once in a walk.
  const CodeMapping* mapping_of(std::uint64_t address, CodeMappings& mappings) const noexcept {
    for (std::size_t i = size_; i-- > 0;) {
      if (calls_[i].mapping->contains(address)) return calls_[i].mapping;
    }
    return mappings.find(address, 0);
  }

  bool follows_call(std::uint64_t address) noexcept {
    if (!is_x86) {
      const std::uint64_t call = code_.from(address - 4).number(4);
      return (call & 0xfc000000U) == 0x94000000U || (call & 0xfefff000U) == 0xd63f0000U;  // BL, BLR
    }
    const std::uint64_t code = code_.from(address - 8).number(8);
    for (const unsigned size : {2U, 3U, 4U, 6U, 7U}) {
      if ((code >> (64 - 8 * size) & 0x38ffU) == 0x10ff) return true;  // call *OPERAND
    }
    return (code >> 24U & 0xffU) == 0xe8;
  }

  // A round of recursion is dropped if it passed only through calls that the stack has anyway. That
  // keeps the stack short, and every function's inclusive time right.
  void add_call(const SampledCall& call) noexcept {
    const std::size_t distinct = size_ == 0 ? 0 : distinct_calls_[size_ - 1];
    std::size_t same = size_;  // one past the latest equal call
    while (same > 0 && calls_[same - 1].address != call.address) --same;
    if (same > 0 && distinct_calls_[same - 1] == distinct) {
      size_ = same;
    } else {
      distinct_calls_[size_] = distinct + (same == 0 ? 1 : 0);
      calls_[size_++] = call;
    }
  }

  // Changes the registers to the caller's, and returns the return address.
  std::uint64_t step_out(const UnwindRule& rule) noexcept {
    is_stuck_ = false;
    const std::uint64_t frame = value_by(rule.frame_address, 0, 0);
    if (is_stuck_) return 0;
    Registers caller{};
    caller[stack_pointer_register] = frame;
    std::uint64_t known = std::uint64_t{1} << stack_pointer_register;
    for (std::size_t i = 1; i < unwound_registers.size(); ++i) {
      const std::uint64_t number = unwound_registers[i] % caller.size();
      caller[number] = value_by(rule.registers[i], number, frame);
      if (!is_stuck_) known |= std::uint64_t{1} << number;
      is_stuck_ = false;
    }
    const std::uint64_t address = value_by(rule.registers[0], unwound_registers[0], frame);
    registers_ = caller;
    known_ = known;
    // AArch64 may sign a return address in its highest bits.
    return is_x86 ? address : address & ((std::uint64_t{1} << 48U) - 1);
  }

  std::uint64_t value_by(const ValueRule& rule, std::uint64_t own_register,
                         std::uint64_t frame) noexcept {
    switch (rule.kind) {
      case Kind::unchanged:
        return value_of(own_register);
      case Kind::register_plus:
        return value_of(rule.base) + rule.number;
      case Kind::saved_at:
        return stack_.from(frame + rule.number).number(8);
      case Kind::expression:
        return evaluate(rule.number, frame);
      case Kind::saved_at_expression:
        return stack_.from(evaluate(rule.number, frame)).number(8);
      default:
        return stuck();
    }
  }

  std::uint64_t value_of(std::uint64_t number) noexcept {
    return number < registers_.size() && (known_ >> number & 1U) != 0 ? registers_[number]
                                                                      : stuck();
  }

  std::uint64_t stuck() noexcept {
    is_stuck_ = true;
    return 0;
  }

  // It knows the operations that compilers use for realigned frames, and linkers for their stubs.
  // The comments give their names without DW_OP_.
  std::uint64_t evaluate(std::uint64_t expression, std::uint64_t frame) noexcept {
    std::array<std::uint64_t, 8> operands{frame};
    std::size_t top = 0;
    const std::uint64_t size = code_.from(expression).leb();
    for (const std::uint64_t start = code_.at; code_.at - start < size && !is_stuck_;) {
      const unsigned code = code_.byte();
      if (top + 1 == operands.size()) return stuck();
      if (code >= 0x70 && code <= 0x8f) {  // breg
        operands[++top] = value_of(code - 0x70) + code_.leb(true);
      } else if (code >= 0x30 && code <= 0x4f) {  // lit
        operands[++top] = code - 0x30;
      } else if (code == 0x09 || code == 0x0b || code == 0x0d) {  // const1s, const2s, const4s
        operands[++top] = code_.signed_number(1U << (code - 0x09) / 2);
      } else if (code == 0x23) {  // plus_uconst
        operands[top] += code_.leb();
      } else if (code == 0x06) {  // deref
        operands[top] = stack_.from(operands[top]).number(8);
      } else {
        if (top-- == 0) return stuck();
        operands[top] = combine(code, operands[top], operands[top + 1]);
      }
    }
    return operands[top];
  }

  std::uint64_t combine(unsigned code, std::uint64_t a, std::uint64_t b) noexcept {
    if (code == 0x1a) return a & b;
    if (code == 0x1c) return a - b;
    if (code == 0x22) return a + b;
    if (code == 0x24) return a << (b & 63U);
    return code == 0x2a ? static_cast<std::uint64_t>(a >= b) : stuck();
  }

  MemoryReader stack_;
  MemoryReader code_;
  Registers registers_{};
  std::uint64_t known_ = 0;  // a bit for each of the registers
  bool is_stuck_ = false;    // A rule needs what is not known.
  std::array<CachedRow, 128> first_rows_{};
  std::array<CachedRule, 512> call_rules_{};
  std::array<SampledCall, most_calls> calls_{};
  std::array<std::size_t, most_calls> distinct_calls_{};  // among the calls up to each
  std::size_t size_ = 0;
};

}  // namespace ranklap::detail
