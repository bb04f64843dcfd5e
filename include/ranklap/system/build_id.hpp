// Reads the build id of a loaded executable or library from memory, since its file may have been
// replaced. It cannot fault and allocates nothing, so a signal handler may use it.
#pragma once

#include <elf.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <ranklap/base/utf8.hpp>
#include <ranklap/system/own_memory.hpp>

namespace ranklap::detail {

struct BuildId {
  std::array<unsigned char, 64> bytes{};
  std::size_t size = 0;  // 0 if the file has none

  std::string text() const {
    std::string digits;
    for (std::size_t i = 0; i < size; ++i) append_hex(digits, bytes[i], 2);
    return digits;
  }
};

template <class Value>
Value value_at(const OwnMemory& memory, std::uint64_t address) noexcept {
  Value value{};
  memory.read(&value, sizeof(value), address);
  return value;
}

// `start` is where the file's first byte is loaded.
inline BuildId build_id_at(const OwnMemory& memory, std::uint64_t start) noexcept {
  BuildId id;
  const auto header = value_at<Elf64_Ehdr>(memory, start);
  if (std::string_view{reinterpret_cast<const char*>(header.e_ident), SELFMAG} != ELFMAG) return id;
  std::optional<std::uint64_t> bias;
  for (unsigned i = 0; i < header.e_phnum; ++i) {
    const auto segment =
        value_at<Elf64_Phdr>(memory, start + header.e_phoff + i * sizeof(Elf64_Phdr));
    if (segment.p_type == PT_LOAD && !bias) bias = start + segment.p_offset - segment.p_vaddr;
    if (segment.p_type != PT_NOTE || !bias) continue;
    const auto padded = [](std::uint64_t size) { return (size + 3) / 4 * 4; };
    const std::uint64_t notes = *bias + segment.p_vaddr;
    for (std::uint64_t at = notes; at < notes + std::min<std::uint64_t>(segment.p_filesz, 4096);) {
      const auto note = value_at<Elf64_Nhdr>(memory, at);
      const std::uint64_t name = at + sizeof(note);
      const std::uint64_t content = name + padded(note.n_namesz);
      at = content + padded(note.n_descsz);
      if (note.n_type != NT_GNU_BUILD_ID || note.n_descsz > id.bytes.size() ||
          value_at<std::array<char, 4>>(memory, name) != std::array<char, 4>{'G', 'N', 'U', '\0'})
        continue;
      id.size = memory.read(id.bytes.data(), note.n_descsz, content);
      return id;
    }
  }
  return id;
}

}  // namespace ranklap::detail
