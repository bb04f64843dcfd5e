// Decodes the few instructions that make calls and frames. Where a frame has to be searched for,
// they tell a true return address from one that an earlier call has left on the stack.
#pragma once

#include <cstdint>
#include <string_view>

#include "symbols/elf_file.hpp"

namespace ranklap::command {

struct CallInstruction {
  enum class Kind { none, direct, imported, indirect };

  Kind kind = Kind::none;
  Address target = 0;         // of a direct call
  std::string_view symbol{};  // of a call through the dynamic linker
};

// Returns the length of an x86 instruction "call *OPERAND" that begins the code, or else 0.
inline std::size_t x86_indirect_call_size(std::string_view code) {
  const auto byte = [&](std::size_t at) {
    return at < code.size() ? static_cast<unsigned char>(code[at]) : 0U;
  };
  const unsigned mode = byte(1) >> 6U;
  const unsigned base = byte(1) & 7U;
  if (byte(0) != 0xff || (byte(1) >> 3U & 7U) != 2) return 0;
  if (mode == 3) return 2;
  const bool is_absolute = mode == 0 && (base == 4 ? byte(2) & 7U : base) == 5;
  return (base == 4 ? 3U : 2U) + (mode == 1 ? 1U : mode == 2 || is_absolute ? 4U : 0U);
}

inline CallInstruction x86_call_before(ElfFile& file, Address end) {
  using Kind = CallInstruction::Kind;
  const auto through = [&](Address slot) {
    const std::string_view name = file.import_at(slot);
    return CallInstruction{name.empty() ? Kind::indirect : Kind::imported, 0, name};
  };
  if (const std::string_view call = file.bytes_from(end - 5); detail::starts_with(call, "\xe8")) {
    const Address target = end + number_in(call, 1);
    const std::string_view code = file.bytes_from(target);
    // An entry of the procedure linkage table is "[endbr64] [bnd] jmp *SLOT(%rip)".
    std::size_t at = detail::starts_with(code, "\xf3\x0f\x1e\xfa") ? 4 : 0;
    if (code.substr(at, 1) == "\xf2") ++at;
    if (code.substr(at, 2) == "\xff\x25") return through(target + at + 6 + number_in(code, at + 2));
    if (!code.empty()) return {Kind::direct, target};
  }
  if (const std::string_view call = file.bytes_from(end - 6); detail::starts_with(call, "\xff\x15"))
    return through(end + number_in(call, 2));
  for (std::size_t size = 2; size <= 7; ++size) {
    if (x86_indirect_call_size(file.bytes_from(end - size)) == size) return {Kind::indirect};
  }
  return {};
}

// Returns where the AArch64 instruction B or BL at `address` leads.
inline Address aarch64_branch_target(Address address, Address instruction) {
  return address + static_cast<Address>(static_cast<std::int32_t>(instruction << 6U) / 16);
}

inline CallInstruction aarch64_call_before(ElfFile& file, Address end) {
  using Kind = CallInstruction::Kind;
  const Address call = number_in(file.bytes_from(end - 4), 0);
  if ((call & 0xfefff000U) == 0xd63f0000U) return {Kind::indirect};  // BLR, also with a signature
  if ((call & 0xfc000000U) != 0x94000000U) return {};                // BL
  const Address target = aarch64_branch_target(end - 4, call);
  // An entry of the procedure linkage table begins with "[bti c] adrp x16".
  for (const std::size_t at : {0U, 4U}) {
    if ((number_in(file.bytes_from(target), at) & 0x9f00001fU) == 0x90000010U)
      return {Kind::indirect};
  }
  return {Kind::direct, target};
}

// Returns how many bytes a function has reserved for its local variables on its way to `end`, or 0
// if the code does not show that or is not for x86.
inline Address least_frame_size(ElfFile& file, Address end) {
  if (!file.is_x86()) return 0;
  const Address start = file.start_of_function(end);
  constexpr Address longest_prologue = 64;
  constexpr std::size_t none = std::string_view::npos;
  const std::string_view code = file.bytes_from(start).substr(0, end - start);
  const std::string_view prologue = code.substr(0, longest_prologue);
  if (const std::size_t at = prologue.find("\x48\x81\xec"); at != none)  // sub $SIZE, %rsp
    return number_in(prologue, at + 3);
  // The short form is for sizes under 128. It also makes room for a call's arguments, which an
  // `add $SIZE, %rsp` then gives back.
  const std::size_t at = prologue.find("\x48\x83\xec");
  if (at == none || at + 3 >= code.size() || code.find("\x48\x83\xc4", at) != none) return 0;
  const auto size = static_cast<unsigned char>(code[at + 3]);
  return size < 128 ? size : 0;
}

// Returns whether the function at `from` has a jump to `to`, as a tail call is.
inline bool has_jump(ElfFile& file, Address from, Address to) {
  const bool is_x86 = file.is_x86();
  constexpr std::size_t size_if_unknown = 4096;
  const ElfFile::Symbol* const symbol = file.symbol_at(from);
  const std::string_view code =
      file.bytes_from(from).substr(0, symbol != nullptr ? symbol->end - from : size_if_unknown);
  for (std::size_t at = 0; at + 1 < code.size(); at += is_x86 ? 1 : 4) {
    if (is_x86) {
      // NOLINTNEXTLINE(bugprone-signed-char-misuse): a short jump's distance has a sign
      const auto near = static_cast<Address>(static_cast<signed char>(code[at + 1]));
      const bool is_conditional = at > 0 && code[at - 1] == '\x0f' && (code[at] & 0xf0) == 0x80;
      if (code[at] == '\xeb' && from + at + 2 + near == to) return true;
      if ((code[at] == '\xe9' || is_conditional) && from + at + 5 + number_in(code, at + 1) == to)
        return true;
    } else if (const Address jump = number_in(code, at); (jump & 0xfc000000U) == 0x14000000U) {
      if (aarch64_branch_target(from + at, jump) == to) return true;
    }
  }
  return false;
}

}  // namespace ranklap::command
