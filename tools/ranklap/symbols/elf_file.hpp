// Reads an executable or a shared library with libdw: its identity, its symbols and its code. Every
// address here is one of the file's own, as addr2line and objdump take them.
#pragma once

#include <elfutils/libdwfl.h>
#include <gelf.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include <ranklap/profile/process_state.hpp>

#include "text.hpp"

namespace ranklap::command {

using detail::Address;

// Returns the signed 32-bit number at that place, or 0 if the code ends before it.
inline Address number_in(std::string_view code, std::size_t at) {
  std::int32_t number = 0;
  if (at + sizeof(number) <= code.size()) std::memcpy(&number, &code[at], sizeof(number));
  return static_cast<Address>(number);
}

class ElfFile {
 public:
  struct Symbol {
    Address start;
    Address end;
    std::string_view name;
  };

  // module() is null if the file cannot be read, or is not in the ELF format.
  explicit ElfFile(const std::string& path) {
    ::unsetenv("DEBUGINFOD_URLS");  // With it, libdw would wait for servers on the network.
    static const Dwfl_Callbacks callbacks{nullptr, dwfl_standard_find_debuginfo,
                                          dwfl_offline_section_address, nullptr};
    session_.reset(dwfl_begin(&callbacks));
    if (!session_) return;
    module_ = dwfl_report_elf(session_.get(), path.c_str(), path.c_str(), -1, 0, true);
    dwfl_report_end(session_.get(), nullptr, nullptr);
    Dwarf_Addr bias = 0;
    if (module_ != nullptr) elf_ = dwfl_module_getelf(module_, &bias);
    if (elf_ != nullptr) read_segments();
  }

  Dwfl_Module* module() const { return elf_ != nullptr ? module_ : nullptr; }

  bool is_x86() const {
    GElf_Ehdr header{};
    return gelf_getehdr(elf_, &header) != nullptr && header.e_machine == EM_X86_64;
  }

  // Returns the address that the file's first byte has.
  Address first_address() const {
    return segments_.empty() ? 0 : segments_.front().p_vaddr - segments_.front().p_offset;
  }

  std::string build_id() const {
    const unsigned char* bytes = nullptr;
    GElf_Addr address = 0;
    const int size = dwfl_module_build_id(module_, &bytes, &address);
    std::string text;
    for (int i = 0; i < size; ++i) detail::append_hex(text, bytes[i], 2);
    return text;
  }

  // Returns the file's bytes from that address to the end of its segment.
  std::string_view bytes_from(Address address, unsigned permission = PF_X) const {
    for (const GElf_Phdr& segment : segments_) {
      const Address into = address - segment.p_vaddr;
      if (into < segment.p_filesz && (segment.p_flags & permission) != 0 &&
          segment.p_offset + into < image_.size())
        return image_.substr(segment.p_offset + into, segment.p_filesz - into);
    }
    return {};
  }

  // Of several names for one function, this returns the plainest: pwrite, and not __pwrite64.
  const Symbol* symbol_at(Address address) {
    const auto after = first_symbol_after(address);
    return after != symbols_.begin() && address < after[-1].end ? &after[-1] : nullptr;
  }

  bool has_name(Address function, std::string_view name) {
    for (auto at = first_symbol_after(function);
         at != symbols_.begin() && (--at)->start == function;) {
      if (at->name == name) return true;
    }
    return false;
  }

  bool defines(std::string_view name) {
    first_symbol_after(0);
    return std::any_of(symbols_.begin(), symbols_.end(),
                       [&](const Symbol& symbol) { return symbol.name == name; });
  }

  // A stripped file still lists where its functions begin, for the sake of C++ exceptions. Code
  // that is in none of them stands for itself.
  Address start_of_function(Address address) {
    if (const Symbol* symbol = symbol_at(address)) return symbol->start;
    const auto after =
        std::upper_bound(functions_.begin(), functions_.end(), std::pair{address, ~Address{0}});
    if (after == functions_.begin()) return address;
    // An entry has a length, a link, its function's start and its function's size.
    const auto [start, entry] = after[-1];
    return address - start < number_in(bytes_from(entry, PF_R), 12) ? start : address;
  }

  // Returns the symbol whose address the dynamic linker puts at `slot`, or an empty text.
  std::string_view import_at(Address slot) {
    if (!imports_) read_imports();
    const auto found = imports_->find(slot);
    return found == imports_->end() ? std::string_view{} : found->second;
  }

 private:
  void read_segments() {
    std::size_t size = 0;
    if (const char* const image = elf_rawfile(elf_, &size)) image_ = {image, size};
    std::optional<Address> frame_table;
    GElf_Phdr segment{};
    for (int i = 0; gelf_getphdr(elf_, i, &segment) != nullptr; ++i) {
      if (segment.p_type == PT_LOAD) segments_.push_back(segment);
      if (segment.p_type == PT_GNU_EH_FRAME) frame_table = segment.p_vaddr;
    }
    if (frame_table) read_function_starts(*frame_table);
  }

  // Linkers write .eh_frame_hdr in one encoding: a head, a count, and sorted pairs of offsets.
  void read_function_starts(Address table) {
    const std::string_view bytes = bytes_from(table, PF_R);
    if (bytes.size() < 12 || bytes.substr(0, 4) != "\x01\x1b\x03\x3b") return;
    const std::size_t count = std::min<std::size_t>(number_in(bytes, 8), (bytes.size() - 12) / 8);
    for (std::size_t i = 0; i < count; ++i)
      functions_.emplace_back(table + number_in(bytes, 12 + 8 * i),
                              table + number_in(bytes, 16 + 8 * i));
  }

  // libdw's own look-up goes through all symbols each time.
  std::vector<Symbol>::const_iterator first_symbol_after(Address address) {
    if (!std::exchange(has_read_symbols_, true)) read_symbols();
    return std::partition_point(symbols_.begin(), symbols_.end(),
                                [&](const Symbol& symbol) { return symbol.start <= address; });
  }

  void read_symbols() {
    const int count = dwfl_module_getsymtab(module_);
    for (int i = 1; i < count; ++i) {
      GElf_Sym entry{};
      GElf_Addr start = 0;
      GElf_Word section = 0;
      const char* const text =
          dwfl_module_getsym_info(module_, i, &entry, &start, &section, nullptr, nullptr);
      const int type = GELF_ST_TYPE(entry.st_info);
      if (text == nullptr || section == SHN_UNDEF || entry.st_size == 0 || type == STT_TLS)
        continue;
      const std::string_view name{text};
      symbols_.push_back({start, start + entry.st_size, name.substr(0, name.find('@'))});
    }
    // The plainest name comes last.
    const auto key = [](const Symbol& own, const Symbol& other) {
      return std::tuple{own.start, other.name.find_first_not_of('_'), other.name.size(), own.name};
    };
    std::sort(symbols_.begin(), symbols_.end(),
              [&](const Symbol& a, const Symbol& b) { return key(a, b) < key(b, a); });
  }

  void read_imports() {
    imports_.emplace();
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_, section)) != nullptr;) {
      GElf_Shdr header{};
      GElf_Shdr table_header{};
      if (gelf_getshdr(section, &header) == nullptr || header.sh_type != SHT_RELA) continue;
      Elf_Scn* const table = elf_getscn(elf_, header.sh_link);
      if (gelf_getshdr(table, &table_header) == nullptr) continue;
      Elf_Data* const relocations = elf_getdata(section, nullptr);
      Elf_Data* const symbols = elf_getdata(table, nullptr);
      GElf_Rela relocation{};
      for (int i = 0; gelf_getrela(relocations, i, &relocation) != nullptr; ++i) {
        const auto index = static_cast<int>(GELF_R_SYM(relocation.r_info));
        GElf_Sym symbol{};
        if (index == 0 || gelf_getsym(symbols, index, &symbol) == nullptr) continue;
        if (const char* const name = elf_strptr(elf_, table_header.sh_link, symbol.st_name))
          (*imports_)[relocation.r_offset] = name;
      }
    }
  }

  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_{nullptr, dwfl_end};
  Dwfl_Module* module_ = nullptr;
  Elf* elf_ = nullptr;
  std::string_view image_;
  std::vector<GElf_Phdr> segments_;
  std::vector<std::pair<Address, Address>> functions_;  // each start, with its entry in .eh_frame
  bool has_read_symbols_ = false;
  std::vector<Symbol> symbols_;
  std::optional<std::map<Address, std::string_view>> imports_;
};

}  // namespace ranklap::command
