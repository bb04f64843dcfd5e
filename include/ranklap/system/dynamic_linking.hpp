// Finds the optional parts that the program was linked with or has had preloaded.
#pragma once

#include <dlfcn.h>

#include <ranklap/base/release.hpp>

namespace ranklap::detail {

// The first definition that the dynamic linker knows of, or null.
inline void* global_symbol(const char* name) noexcept {
  void* address = dlsym(dlopen(nullptr, RTLD_LAZY), name);
  if (address == nullptr) dlerror();  // NOLINT(concurrency-mt-unsafe): clears this thread's error
  return address;
}

// `linked` is the address of a weak declaration of `name`, so null if the program has none.
template <class T>
T* optional_symbol(T* linked, const char* name) noexcept {
  return linked != nullptr ? linked : reinterpret_cast<T*>(global_symbol(name));
}

// Keeps the shared object that holds `address` loaded for good, since ranklap will call into it.
inline void pin_module_of(const void* address) noexcept {
  Dl_info module{};
  if (dladdr(address, &module) == 0) return;
  if (dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) == nullptr) {
    dlerror();  // NOLINT(concurrency-mt-unsafe): it is the executable, which stays anyway
  }
}

}  // namespace ranklap::detail
