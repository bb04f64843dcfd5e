// Finds a library's symbols for a preloaded bridge. Each bridge has its own copy of this, since the
// result of RTLD_NEXT depends on the calling file.
#include <link.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <new>
#include <optional>

#include "../../src/bridges/symbols.hpp"
#include "loaded_objects.hpp"

namespace ranklap::detail::bridge {

// The code from `begin` to `end` uses the symbol at `address`.
struct Import::PrivateCopy {
  std::uintptr_t begin;
  std::uintptr_t end;
  void* address;
  const PrivateCopy* next;
};

namespace {

// Returns the definition in a loaded file or in those that it needs, unless it is the bridge's.
void* find_in(const char* file, const char* name) {
  void* const found = OpenLibrary{file}.find(name);
  const char* const own_file = file_holding(reinterpret_cast<void*>(find_in));
  return found != nullptr && std::strcmp(file_holding(found), own_file) != 0 ? found : nullptr;
}

// After a tail call, or one through libffi, the caller is not in the plugin that has the library.
void* find_in_any_file(const char* name) {
  void* found = nullptr;
  char* path = nullptr;
  for (int wanted = 0; found == nullptr; ++wanted) {
    int number = 0;
    const auto copy_path = [&](const dl_phdr_info& file) {
      return number++ == wanted && (path = ::strdup(file.dlpi_name)) != nullptr;
    };
    if (!any_loaded_file(copy_path)) break;
    found = find_in(path, name);
    std::free(path);
  }
  return found;
}

void* find_private_copy(Import& symbol, const void* caller) {
  Import::PrivateCopy copy{0, 0, find_in(file_holding(caller), symbol.name), symbol.copies};
  if (copy.address == nullptr) copy.address = find_in_any_file(symbol.name);
  const auto place = reinterpret_cast<std::uintptr_t>(caller);
  const auto holds_caller = [&](const dl_phdr_info& file) {
    for (const Elf64_Phdr* part = file.dlpi_phdr; part < file.dlpi_phdr + file.dlpi_phnum; ++part) {
      copy.begin = file.dlpi_addr + part->p_vaddr;
      copy.end = copy.begin + part->p_memsz;
      if (part->p_type == PT_LOAD && copy.begin <= place && place < copy.end) return true;
    }
    return false;
  };
  if (copy.address == nullptr || !any_loaded_file(holds_caller)) return copy.address;
  // If two threads add at once, one entry is lost, and looked up again.
  if (void* memory = std::malloc(sizeof copy))
    symbol.copies = new (memory) Import::PrivateCopy{copy};
  return copy.address;
}

// A program may ask by a weak reference whether it has the library, and must not find a wrapper.
[[gnu::constructor]] void clear_references_to_missing_functions() {
  struct Reference {
    LoadedObject object;
    const char* name;
    void** slot;
  };
  std::optional<LoadedObject> own;
  any_loaded_file([&](const dl_phdr_info& file) {
    return own.emplace(file).holds(reinterpret_cast<void*>(find_in));
  });
  std::array<std::optional<Reference>, 256> references;
  std::size_t count = 0;
  any_loaded_file([&](const dl_phdr_info& file) {
    const LoadedObject object{file};
    object.for_each_reference([&](const char* name, bool is_weak, void** slot) {
      if (is_weak && own->holds(*slot) && std::strncmp(name, "ranklap", 7) != 0)
        references[std::min(count++, references.size() - 1)] = {object, name, slot};
    });
    return false;
  });
  for (const std::optional<Reference>& each : references) {
    if (each && dlsym(RTLD_NEXT, each->name) == nullptr)
      each->object.change(each->slot, 1, [&] { *each->slot = nullptr; });
  }
  dlerror();  // NOLINT(concurrency-mt-unsafe): clears this thread's error
}

}  // namespace

void* look_up(Import& symbol, const void* caller) noexcept {
  const auto place = reinterpret_cast<std::uintptr_t>(caller);
  for (const Import::PrivateCopy* copy = symbol.copies; copy != nullptr; copy = copy->next) {
    if (copy->begin <= place && place < copy->end) return copy->address;
  }
  const int error = errno;
  // The executable may have its own copy of a library's variable, which is then the one in use.
  void* const shared = dlsym(symbol.is_bridged ? RTLD_NEXT : RTLD_DEFAULT, symbol.name);
  void* const found = shared != nullptr ? shared : find_private_copy(symbol, caller);
  if (found != nullptr) pin_module_of(found);
  dlerror();  // NOLINT(concurrency-mt-unsafe): clears this thread's error
  symbol.shared = shared;
  errno = error;
  return found;
}

}  // namespace ranklap::detail::bridge
