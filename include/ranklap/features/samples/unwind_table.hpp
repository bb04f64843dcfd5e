// Reads the rule for finding a function's caller from the .eh_frame of a loaded file. Compilers put
// that table into every binary, with or without -g and frame pointers. The unwinders of libgcc and
// libunwind would do, but they take the dynamic linker's lock, and fault on a damaged stack.
#pragma once

#include <elf.h>

#include <array>
#include <cstddef>
#include <cstdint>

#include <ranklap/system/interruptions.hpp>
#include <ranklap/system/memory_reader.hpp>

namespace ranklap::detail {

// The DWARF numbers of the registers that callers' rules need: the return address, the frame
// pointer, and the one that takes its place in a realigned frame.
inline constexpr bool is_x86 = stack_pointer_register == 7;
inline constexpr std::array<std::uint64_t, 3> unwound_registers = {
    is_x86 ? 16 : 30, is_x86 ? 6 : 29, is_x86 ? 3 : 19};

struct ValueRule {
  enum class Kind : std::uint32_t {
    unchanged,
    undefined,
    register_plus,  // the register `base` plus `number`
    saved_at,       // in memory, `number` bytes from the frame's address
    expression,     // `number` is the address of a DWARF expression
    saved_at_expression,
  };

  Kind kind = Kind::unchanged;
  std::uint32_t base = 0;
  std::uint64_t number = 0;
};

struct UnwindRule {
  ValueRule frame_address{ValueRule::Kind::undefined};  // the stack pointer before the call
  std::array<ValueRule, unwound_registers.size()> registers{};

  bool is_known() const noexcept { return frame_address.kind != ValueRule::Kind::undefined; }
  bool is_outermost() const noexcept { return registers[0].kind == ValueRule::Kind::undefined; }
};

// A rule holds for a range of instructions.
struct UnwindRow {
  UnwindRule rule;
  std::uint64_t start = 0;
  std::uint64_t end = 0;
};

// An object serves one look-up. All its numbers are unsigned, and wrap around where DWARF has
// negative ones.
class UnwindTable {
 public:
  // `file_start` is where the file's first byte is loaded.
  static UnwindRow row_at(MemoryReader& in, std::uint64_t file_start,
                          std::uint64_t address) noexcept {
    UnwindTable table{in, address};
    if (!table.read_entry(table.find_entry(file_start)) || in.has_failed)
      return {{}, address, address + 1};
    const std::uint64_t end = table.is_past_address() ? table.location_ : table.size_;
    return {table.rule_, table.function_ + table.row_start_, table.function_ + end};
  }

 private:
  using Kind = ValueRule::Kind;

  UnwindTable(MemoryReader& in, std::uint64_t address) : in_(in), address_(address) {}

  // Returns where the file's .eh_frame_hdr is loaded, or 0.
  std::uint64_t find_index(std::uint64_t file_start) noexcept {
    const std::uint64_t first =
        file_start + in_.from(file_start + offsetof(Elf64_Ehdr, e_phoff)).number(8);
    const std::uint64_t count = in_.from(file_start + offsetof(Elf64_Ehdr, e_phnum)).number(2);
    std::uint64_t bias = 0;
    for (std::uint64_t i = 0; i < count && !in_.has_failed; ++i) {
      const std::uint64_t type = in_.from(first + i * sizeof(Elf64_Phdr)).number(4);
      const std::uint64_t offset = in_.from(in_.at + 4).number(8);
      const std::uint64_t address = in_.number(8);
      if (type == PT_LOAD && offset == 0) bias = file_start - address;
      if (type == PT_GNU_EH_FRAME) return bias + address;
    }
    return 0;
  }

  // Returns the entry of the last function that begins at or before the address, or 0. Linkers
  // write the index in one encoding: a head, a count, and sorted pairs of offsets.
  std::uint64_t find_entry(std::uint64_t file_start) noexcept {
    const std::uint64_t index = find_index(file_start);
    if (index == 0 || in_.from(index).number(4) != 0x3b031b01) return 0;
    std::uint64_t entry = 0;
    for (std::uint64_t low = 0, high = in_.from(index + 8).number(4); low < high;) {
      const std::uint64_t middle = (low + high) / 2;
      const std::uint64_t start = index + in_.from(index + 12 + 8 * middle).signed_number(4);
      if (start <= address_) {
        function_ = start;
        entry = index + in_.signed_number(4);
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return entry;
  }

  static unsigned size_of_pointer(unsigned encoding) noexcept {
    return (encoding & 7U) == 0 ? 8 : 1U << ((encoding & 7U) - 1) & 15U;
  }

  // Reads the part that many entries share (the CIE). A signal's frame counts as unknown.
  bool read_common_part(std::uint64_t start) noexcept {
    const std::uint64_t end = start + 4 + in_.from(start).number(4);
    std::array<std::uint8_t, 8> letters{};
    in_.from(start + 9);
    for (std::size_t i = 0; i < letters.size() && (letters[i] = in_.byte()) != 0;) ++i;
    code_unit_ = in_.leb();
    data_unit_ = in_.leb(true);
    if (letters[0] != 'z' || in_.leb() != unwound_registers[0]) return false;
    const std::uint64_t size = in_.leb();
    const std::uint64_t instructions = in_.at + size;
    for (const std::uint8_t letter : letters) {
      if (letter == 'S') return false;
      if (letter == 'R') pointer_size_ = size_of_pointer(in_.byte());
      if (letter == 'P') in_.number(size_of_pointer(in_.byte()));
      if (letter == 'L') in_.byte();
    }
    return run(instructions, end);
  }

  bool read_entry(std::uint64_t start) noexcept {
    if (start == 0) return false;
    const std::uint64_t end = start + 4 + in_.from(start).number(4);
    if (!read_common_part(start + 4 - in_.number(4))) return false;
    initial_ = rule_;
    size_ = in_.from(start + 8 + pointer_size_).number(pointer_size_);
    if (address_ - function_ >= size_) return false;
    const std::uint64_t skipped = in_.leb();
    return run(in_.at + skipped, end) && (location_ > 0 || rule_.is_outermost() || !moves_stack());
  }

  // Assembly code, such as OpenBLAS's kernels, may have an empty entry and still make a frame.
  bool moves_stack() noexcept {
    constexpr std::uint64_t endbr64 = 0xfa1e0ff3;
    if (!is_x86) return false;
    if (in_.from(function_).number(4) != endbr64) in_.from(function_);
    const std::uint64_t code = in_.number(3);
    const bool pushes = (code & 0xf8U) == 0x50 || (code & 0xf8ffU) == 0x5041;
    return pushes || code == 0xec8348 || code == 0xec8148;  // sub $N, %rsp
  }

  void set(std::uint64_t number, const ValueRule& value) noexcept {
    for (std::size_t i = 0; i < unwound_registers.size(); ++i) {
      if (unwound_registers[i] == number) rule_.registers[i] = value;
    }
  }

  void restore(std::uint64_t number) noexcept {
    for (std::size_t i = 0; i < unwound_registers.size(); ++i) {
      if (unwound_registers[i] == number) rule_.registers[i] = initial_.registers[i];
    }
  }

  std::uint32_t register_number() noexcept { return static_cast<std::uint32_t>(in_.leb()); }

  ValueRule expression(Kind kind) noexcept {
    const ValueRule value{kind, 0, in_.at};
    const std::uint64_t size = in_.leb();
    in_.at += size;
    return value;
  }

  bool is_past_address() const noexcept { return location_ > address_ - function_; }

  // Runs the instructions until the rule is that of the address.
  bool run(std::uint64_t start, std::uint64_t end) noexcept {
    constexpr std::uint64_t longest = 1U << 20U;
    if (end - start > longest) return false;
    for (in_.from(start); in_.at < end && !is_past_address();) {
      const std::uint64_t before = in_.at;
      const unsigned code = in_.byte();
      const unsigned operand = code & 0x3fU;
      if (code >> 6U == 1) location_ += operand * code_unit_;
      if (code >> 6U == 2) set(operand, {Kind::saved_at, 0, in_.leb() * data_unit_});
      if (code >> 6U == 3) restore(operand);
      if (in_.has_failed || in_.at <= before || (code >> 6U == 0 && !apply(code))) return false;
      if (!is_past_address()) row_start_ = location_;
    }
    return true;
  }

  // The comments give the names in the DWARF standard, without their DW_CFA_.
  bool apply(unsigned code) noexcept {
    ValueRule& frame = rule_.frame_address;
    switch (code) {
      case 0x00:  // nop
      case 0x2d:  // AARCH64_negate_ra_state
        return true;
      case 0x02:  // advance_loc1
      case 0x03:  // advance_loc2
      case 0x04:  // advance_loc4
        location_ += in_.number(1U << (code - 2)) * code_unit_;
        return true;
      case 0x0a:  // remember_state
        if (depth_ == remembered_.size()) return false;
        remembered_[depth_++] = rule_;
        return true;
      case 0x0b:  // restore_state
        if (depth_ == 0) return false;
        rule_ = remembered_[--depth_];
        return true;
      case 0x0c:  // def_cfa
        frame = {Kind::register_plus, register_number(), in_.leb()};
        return true;
      case 0x0d:  // def_cfa_register
        frame.base = register_number();
        return frame.kind == Kind::register_plus;
      case 0x0e:  // def_cfa_offset
        frame.number = in_.leb();
        return frame.kind == Kind::register_plus;
      case 0x0f:  // def_cfa_expression
        frame = expression(Kind::expression);
        return true;
      case 0x2e:  // GNU_args_size
        in_.leb();
        return true;
      default:
        return apply_to_register(code, in_.leb());
    }
  }

  bool apply_to_register(unsigned code, std::uint64_t number) noexcept {
    switch (code) {
      case 0x05:  // offset_extended
      case 0x11:  // offset_extended_sf
        set(number, {Kind::saved_at, 0, in_.leb(code == 0x11) * data_unit_});
        return true;
      case 0x06:  // restore_extended
        restore(number);
        return true;
      case 0x07:  // undefined
      case 0x08:  // same_value
        set(number, {code == 0x07 ? Kind::undefined : Kind::unchanged});
        return true;
      case 0x09:  // register
        set(number, {Kind::register_plus, register_number()});
        return true;
      case 0x10:  // expression
      case 0x16:  // val_expression
        set(number, expression(code == 0x10 ? Kind::saved_at_expression : Kind::expression));
        return true;
      default:
        return false;
    }
  }

  MemoryReader& in_;
  const std::uint64_t address_;
  std::uint64_t function_ = 0;
  std::uint64_t size_ = 0;
  // These are offsets in the function: where the instructions are, and where rule_ began to hold.
  std::uint64_t location_ = 0;
  std::uint64_t row_start_ = 0;
  std::uint64_t code_unit_ = 1;
  std::uint64_t data_unit_ = 1;
  unsigned pointer_size_ = 8;
  UnwindRule rule_;
  UnwindRule initial_;
  std::array<UnwindRule, 4> remembered_;
  std::size_t depth_ = 0;
};

}  // namespace ranklap::detail
