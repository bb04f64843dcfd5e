// Reads and changes the tables by which the dynamic linker binds the objects of this process.
// The bridges use it too, so it must not need the C++ library.
#pragma once

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>

namespace ranklap::detail {

// A LoadedObject is the executable or a shared object. It is valid while that stays loaded.
class LoadedObject {
 public:
  explicit LoadedObject(const dl_phdr_info& info)
      : base_(info.dlpi_addr),
        name_(info.dlpi_name),
        segments_(info.dlpi_phdr),
        segment_count_(info.dlpi_phnum) {}

  // The executable's name is empty.
  const char* name() const { return name_; }

  bool holds(const void* address) const { return segment_at(PT_LOAD, address) != nullptr; }

  // Returns the value of an entry of the dynamic section, or 0 if there is none.
  std::uintptr_t entry(Elf64_Sxword tag) const {
    for (std::size_t i = 0; i < segment_count_; ++i) {
      if (segments_[i].p_type != PT_DYNAMIC) continue;
      for (const auto* row = at<Elf64_Dyn>(segments_[i].p_vaddr); row->d_tag != DT_NULL; ++row) {
        if (row->d_tag == tag) return row->d_un.d_val;
      }
    }
    return 0;
  }

  // Returns the table that an entry points to. The dynamic linker has relocated only some entries.
  template <class Row>
  Row* table(Elf64_Sxword tag) const {
    const std::uintptr_t address = entry(tag);
    return address == 0 ? nullptr : at<Row>(address < base_ ? address : address - base_);
  }

  // Calls visit(name, is_weak, slot) for each relocation that names a symbol.
  template <class Visit>
  void for_each_reference(const Visit& visit) const {
    const auto* symbols = table<const Elf64_Sym>(DT_SYMTAB);
    const auto* names = table<const char>(DT_STRTAB);
    const auto visit_rows = [&](const Elf64_Rela* rows, std::size_t first, std::size_t bytes) {
      for (std::size_t i = first; i < bytes / sizeof *rows; ++i) {
        const Elf64_Sym& symbol = symbols[ELF64_R_SYM(rows[i].r_info)];
        visit(names + symbol.st_name, ELF64_ST_BIND(symbol.st_info) == STB_WEAK,
              at<void*>(rows[i].r_offset));
      }
    };
    visit_rows(table<const Elf64_Rela>(DT_RELA), entry(DT_RELACOUNT), entry(DT_RELASZ));
    if (entry(DT_PLTREL) == DT_RELA)
      visit_rows(table<const Elf64_Rela>(DT_JMPREL), 0, entry(DT_PLTRELSZ));
  }

  // Runs `work` while `count` rows of one segment are writable. If the system refuses, it does not.
  // Only one thread may do this at a time.
  template <class Row, class Work>
  void change(Row* rows, std::size_t count, const Work& work) const {
    const auto start = reinterpret_cast<std::uintptr_t>(rows);
    auto* page = reinterpret_cast<char*>(start - start % page_size());
    const std::size_t size = start % page_size() + count * sizeof *rows;
    const int protection = protection_of(rows, page + page_size() - 1);
    if (::mprotect(page, size, protection | PROT_WRITE) != 0) return;
    work();
    ::mprotect(page, size, protection);
  }

 private:
  static std::size_t page_size() { return static_cast<std::size_t>(::getpagesize()); }

  template <class T>
  T* at(std::uintptr_t offset) const {
    return reinterpret_cast<T*>(base_ + offset);
  }

  const Elf64_Phdr* segment_at(Elf64_Word type, const void* address) const {
    const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(address) - base_;
    for (std::size_t i = 0; i < segment_count_; ++i) {
      const Elf64_Phdr& segment = segments_[i];
      if (segment.p_type == type && offset - segment.p_vaddr < segment.p_memsz) return &segment;
    }
    return nullptr;
  }

  // The dynamic linker has made read-only each page that ends within PT_GNU_RELRO.
  int protection_of(const void* address, const void* last_of_page) const {
    if (segment_at(PT_GNU_RELRO, last_of_page) != nullptr) return PROT_READ;
    const Elf64_Word flags = segment_at(PT_LOAD, address)->p_flags;
    return PROT_READ | ((flags & PF_W) != 0 ? PROT_WRITE : 0) |
           ((flags & PF_X) != 0 ? PROT_EXEC : 0);
  }

  std::uintptr_t base_;
  const char* name_;
  const Elf64_Phdr* segments_;
  std::size_t segment_count_;
};

// Calls `test` for each loaded file until it returns true. It must not call the dynamic linker,
// one of whose locks is held meanwhile.
template <class Test>
bool any_loaded_file(Test test) {
  const auto call = [](dl_phdr_info* file, std::size_t /*size*/, void* work) {
    return (*static_cast<Test*>(work))(*file) ? 1 : 0;
  };
  return dl_iterate_phdr(call, &test) != 0;
}

}  // namespace ranklap::detail
