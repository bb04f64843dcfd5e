// Finds the functions, inlined ones included, and the source lines at an address, from a file's
// DWARF debug information.
#pragma once

#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include <map>
#include <string>
#include <vector>

#include "symbols/elf_file.hpp"
#include "symbols/function_names.hpp"

namespace ranklap::command {

struct SourceFrame {
  std::string function;  // without a symbol, an offset such as "libm.so.6+0x1a2b"
  std::string file{};    // empty without debug information
  int line = 0;
  bool is_inlined = false;
};

// It keeps its own indexes. libdw's need .debug_aranges, which Clang leaves out, and miss a
// function that is defined inside another, as Fortran's contained procedures are.
class DebugInfo {
 public:
  explicit DebugInfo(Dwfl_Module* module) {
    Dwarf* const dwarf = dwfl_module_getdwarf(module, &bias_);
    Dwarf_CU* unit = nullptr;
    Dwarf_Die root{};
    while (dwarf != nullptr &&
           dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &root, nullptr) == 0)
      add_ranges(units_, root);
  }

  // Returns the frames at an address, outermost first, or none if the address is not described.
  // `symbol` is that of the outermost function, if it is known.
  std::vector<SourceFrame> frames_at(Address address, const std::string& symbol) {
    address -= bias_;
    Dwarf_Die* const unit = find(units_, address);
    if (unit == nullptr) return {};
    std::vector<SourceFrame> frames{{function_name(symbol)}};
    if (Dwarf_Die* const function = find(functions_of(*unit), address)) {
      frames.front().function = name_of(*function, symbol);
      add_inlined(frames, *function, address);
    }
    if (Dwarf_Line* const line = dwarf_getsrc_die(unit, address)) {
      frames.back().file = text_of(dwarf_linesrc(line, nullptr, nullptr));
      dwarf_lineno(line, &frames.back().line);
    }
    return frames;
  }

 private:
  struct Range {
    Address end;
    Dwarf_Die entry;
  };
  using Ranges = std::map<Address, Range>;  // by their first address

  static constexpr int deepest_nesting = 256;

  static std::string text_of(const char* text) { return text != nullptr ? text : ""; }

  static void add_ranges(Ranges& ranges, Dwarf_Die& entry) {
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    for (std::ptrdiff_t at = 0; (at = dwarf_ranges(&entry, at, &base, &start, &end)) > 0;) {
      // The linker leaves a function that it has discarded at address 0 or 1.
      if (start > 1 && start < end) ranges.insert({start, {end, entry}});
    }
  }

  static Dwarf_Die* find(Ranges& ranges, Address address) {
    auto at = ranges.upper_bound(address);
    return at != ranges.begin() && address < (--at)->second.end ? &at->second.entry : nullptr;
  }

  static void add_functions(Ranges& functions, Dwarf_Die& parent, int depth) {
    Dwarf_Die child{};
    if (depth == deepest_nesting || dwarf_child(&parent, &child) != 0) return;
    do {
      if (dwarf_tag(&child) == DW_TAG_subprogram) add_ranges(functions, child);
      add_functions(functions, child, depth + 1);
    } while (dwarf_siblingof(&child, &child) == 0);
  }

  Ranges& functions_of(Dwarf_Die& unit) {
    const auto [at, is_new] = functions_.try_emplace(unit.cu);
    if (is_new) {
      // With -gsplit-dwarf, the functions are described in a file of their own.
      Dwarf_Die split{};
      dwarf_cu_info(unit.cu, nullptr, nullptr, nullptr, &split, nullptr, nullptr, nullptr);
      add_functions(at->second, split.addr != nullptr ? split : unit, 0);
    }
    return at->second;
  }

  static std::string name_of(Dwarf_Die& function, const std::string& symbol) {
    const auto text = [&](unsigned name) {
      Dwarf_Attribute attribute{};
      return text_of(dwarf_formstring(dwarf_attr_integrate(&function, name, &attribute)));
    };
    // Only a mangled name has the class, namespace or module in it.
    for (const std::string& mangled : {text(DW_AT_linkage_name), symbol}) {
      if (detail::starts_with(mangled, "_Z") || mangled.find("_MOD_") != std::string::npos)
        return function_name(mangled);
    }
    const std::string name = text(DW_AT_name);
    return name.empty() ? function_name(symbol) : name;
  }

  // Sets `caller` to the line at which `inlined` was called.
  static void set_call_line(SourceFrame& caller, Dwarf_Die& inlined) {
    const auto number = [&](unsigned name) {
      Dwarf_Attribute attribute{};
      Dwarf_Word value = 0;
      dwarf_formudata(dwarf_attr(&inlined, name, &attribute), &value);
      return value;
    };
    Dwarf_Die unit{};
    Dwarf_Files* files = nullptr;
    if (dwarf_getsrcfiles(dwarf_diecu(&inlined, &unit, nullptr, nullptr), &files, nullptr) != 0)
      return;
    caller.file = text_of(dwarf_filesrc(files, number(DW_AT_call_file), nullptr, nullptr));
    caller.line = static_cast<int>(number(DW_AT_call_line));
  }

  static void add_inlined(std::vector<SourceFrame>& frames, Dwarf_Die scope, Address address) {
    for (bool goes_on = dwarf_child(&scope, &scope) == 0; goes_on;) {
      if (dwarf_haspc(&scope, address) != 1) {
        goes_on = dwarf_siblingof(&scope, &scope) == 0;
        continue;
      }
      if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine) {
        set_call_line(frames.back(), scope);
        frames.push_back({name_of(scope, {}), {}, 0, true});
      }
      goes_on = dwarf_child(&scope, &scope) == 0;
    }
  }

  Dwarf_Addr bias_ = 0;
  Ranges units_;
  std::map<Dwarf_CU*, Ranges> functions_;
};

}  // namespace ranklap::command
