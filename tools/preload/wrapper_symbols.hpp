// Keeps a program from finding the wrappers of calls that it has no library for. A program such as
// mpi4py asks whether its MPI has a call, by a weak symbol or by dlsym, and makes it if so.
//
// A library cannot know at its build which MPI it will meet, so it changes its own symbol table
// once it does know, and mends the references that were bound before.
#pragma once

#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/system/guarded.hpp>
#include <ranklap/system/mutex.hpp>

#include "../../src/pmpi/call_forwarding.hpp"
#include "loaded_objects.hpp"

namespace ranklap::detail::pmpi {

inline Mutex change_mutex;

// `visit` must not call the dynamic linker.
template <class Visit>
void for_each_loaded_object(Visit visit) {
  any_loaded_file([&](const dl_phdr_info& file) {
    catch_exceptions([&] { visit(LoadedObject{file}); });
    return false;
  });
}

inline bool is_call(const char* name) {
  return std::strncmp(name, "MPI_", 4) == 0 || std::strncmp(name, "mpi_", 4) == 0;
}

// Returns "MPI_Send" for itself, and for mpi_send_, mpi_send_f08ts_ and their like.
inline std::string name_in_c(std::string name) {
  if (name.back() != '_') return name;
  name.resize(std::min({name.find("_f08"), name.find("_cptr_"), name.size() - 1}));
  return concat({"MPI_", std::string(1, static_cast<char>(name[4] - 'a' + 'A')), name.substr(5)});
}

inline LoadedObject own_object() {
  std::optional<LoadedObject> own;
  for_each_loaded_object([&](const LoadedObject& object) {
    if (object.holds(&state)) own = object;
  });
  return own.value();
}

enum class FoundBy : unsigned char { all, references, none };

// Sets how each wrapper can be found, to what choose(name) returns. With a symbol version that is
// not the default, references still bind to it and dlsym passes it over. A symbol with no address
// is found by neither.
template <class Choose>
void set_found_by(const Choose& choose) {
  constexpr Elf64_Half hidden_version = 0x8002;
#ifdef RANKLAP_DETAIL_LIBCALIPER
  constexpr Elf64_Half linked_version = hidden_version;
#else
  constexpr Elf64_Half linked_version = VER_NDX_GLOBAL;
#endif
  const LoadedObject own = own_object();
  auto* const symbols = own.table<Elf64_Sym>(DT_SYMTAB);
  auto* const versions = own.table<Elf64_Half>(DT_VERSYM);
  const auto* const names = own.table<const char>(DT_STRTAB);
  const std::size_t count = own.table<const Elf64_Word>(DT_HASH)[1];

  std::vector<Elf64_Half> new_versions(versions, versions + count);
  std::vector<Elf64_Sym*> removed;
  for (std::size_t i = 0; i < count; ++i) {
    const char* const name = names + symbols[i].st_name;
    if (symbols[i].st_value == 0 || !is_call(name)) continue;
    const FoundBy found_by = choose(name);
    new_versions[i] = found_by == FoundBy::all ? linked_version : hidden_version;
    if (found_by == FoundBy::none) removed.push_back(&symbols[i]);
  }
  const Lock lock{change_mutex};
  own.change(versions, count, [&] {
    for (std::size_t i = 0; i < count; ++i) set_relaxed(versions[i], new_versions[i]);
  });
  if (removed.empty()) return;
  own.change(symbols, count, [&] {
    for (Elf64_Sym* symbol : removed) set_relaxed(symbol->st_value, Elf64_Addr{0});
  });
}

// Gives each reference to a wrapper what it would have had without this library: if it is weak and
// would be null, or in any case if `to_all`.
inline void rebind_references(bool to_all) {
  struct Reference {
    LoadedObject object;
    std::string file;
    std::string name;
    bool is_weak;
    void** slot;
  };
  const LoadedObject own = own_object();
  std::vector<Reference> references;
  for_each_loaded_object([&](const LoadedObject& object) {
    object.for_each_reference([&](const char* name, bool is_weak, void** slot) {
      if ((is_weak || to_all) && is_call(name) && own.holds(*slot))
        references.push_back({object, object.name(), name, is_weak, slot});
    });
  });
  for (const Reference& reference : references) {
    void* target = reinterpret_cast<void*>(next_definition(reference.name.c_str()));
    if (target != nullptr && !to_all) continue;
    // Opening the object also waits for a thread that is still relocating it.
    const OpenLibrary library{reference.file.c_str()};
    if (!library && !reference.file.empty()) continue;
    if (target == nullptr) target = library.find(reference.name.c_str());
    if (target == nullptr ? !reference.is_weak : !to_all) continue;
    const Lock lock{change_mutex};
    reference.object.change(reference.slot, 1, [&] { set_relaxed(*reference.slot, target); });
  }
}

// This is for a process that has loaded its MPI. Fortran's bindings are libraries of their own,
// which a plugin may bring later.
inline void hide_missing_calls() {
  static bool is_done = false;
  if (std::exchange(is_done, true)) return;
  set_found_by([](const char* name) {
    if (next_definition(name) != nullptr) return FoundBy::all;
    return next_definition(name_in_c(name).c_str()) != nullptr ? FoundBy::references
                                                               : FoundBy::none;
  });
  rebind_references(false);
}

// Leaves the program to an MPI that the wrappers do not serve.
inline void hide_all_calls() {
  set_found_by([](const char* /*name*/) { return FoundBy::none; });
  rebind_references(true);
}

// This tells whether MPI is linked. A dlsym that fails would slow the start of every process.
RANKLAP_DETAIL_WEAK void linked_init() __asm__("PMPI_Init");

// A process with no MPI may be a serial one that looks for MPI, or one that loads MPI later. The
// user of `ranklap run` expects the second, whose calls may come through dlsym.
inline void hide_calls_on_load() {
  if (&linked_init != nullptr) return hide_missing_calls();
  if (env_variable("RANKLAP_RUN_PID").empty())
    set_found_by([](const char* /*name*/) { return FoundBy::references; });
  rebind_references(false);
}

}  // namespace ranklap::detail::pmpi
