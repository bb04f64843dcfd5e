// Defines the variable that all parts built with ranklap 0.1 share. Because it is defined here too,
// this runtime can see whether one of those parts has started a runtime of its own. "Older" in a
// name always means release 0.1. docs/install.md says what a user sees when the releases meet.
#pragma once

#include <link.h>

#include <string>
#include <string_view>

#include <ranklap/base/text.hpp>
#include <ranklap/record/attachment.hpp>

namespace ranklap::detail {

extern "C" {
[[gnu::visibility("default")]] inline OlderState ranklap_state_v1{
    &ranklap_state_v1.own_gate, gate_on | gate_slow, nullptr, nullptr};
}

// OlderState::runtime points here while this runtime records the annotations of 0.1. The managers
// of 0.1 follow that pointer without checking it. These zeros make them believe that they are in a
// forked child, where they do nothing.
alignas(64) inline char older_runtime_placeholder[16384];

// Returns the names of a loaded file's dynamic symbols, each followed by a zero byte.
inline std::string_view dynamic_symbol_names(const dl_phdr_info& file) noexcept {
  ElfW(Addr) names = 0;
  std::size_t size = 0;
  // NOLINTBEGIN(performance-no-int-to-ptr): ELF gives addresses as numbers
  for (const auto* header = file.dlpi_phdr; header != file.dlpi_phdr + file.dlpi_phnum; ++header) {
    if (header->p_type != PT_DYNAMIC) continue;
    const auto* entry = reinterpret_cast<const ElfW(Dyn)*>(file.dlpi_addr + header->p_vaddr);
    for (; entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == DT_STRTAB) names = entry->d_un.d_ptr;
      if (entry->d_tag == DT_STRSZ) size = entry->d_un.d_val;
    }
  }
  // The dynamic linker has added the file's base address already, unless the entry is read-only.
  if (names < file.dlpi_addr) names += file.dlpi_addr;
  return {reinterpret_cast<const char*>(names), size};
  // NOLINTEND(performance-no-int-to-ptr)
}

// Returns a loaded file that holds the runtime of 0.1, or null. Only that runtime has the symbol
// ranklap_nvtx_v1. The search reads each file's symbol names and avoids dlopen, which during exit
// could run a library's constructors a second time.
inline const char* find_file_with_older_runtime() noexcept {
  const char* found = nullptr;
  dl_iterate_phdr(
      [](dl_phdr_info* file, std::size_t /*size*/, void* result) {
        if (dynamic_symbol_names(*file).find("ranklap_nvtx_v1") == std::string_view::npos) return 0;
        *static_cast<const char**>(result) = *file->dlpi_name ? file->dlpi_name : "the program";
        return 1;
      },
      &found);
  return found;
}

// Returns what to tell the user about a runtime of 0.1 in this process, or "" if there is none.
inline std::string older_runtime_warning() {
  const Recording* recording = acquire(ranklap_state_v1.recording);
  if (recording == nullptr) return {};
  if (acquire(ranklap_state_v1.runtime) != older_runtime_placeholder) {
    return concat({file_holding(recording->functions),
                   " holds the runtime of ranklap 0.1, which records and reports its regions apart "
                   "from the rest of the process. Rebuild it with this release for one report."});
  }
  const char* file = find_file_with_older_runtime();
  if (file == nullptr) return {};
  return concat({file,
                 " holds the runtime of ranklap 0.1, which could not start. Its regions are "
                 "recorded, but its managers and metadata do nothing. Rebuild it with this "
                 "release to use them."});
}

}  // namespace ranklap::detail
