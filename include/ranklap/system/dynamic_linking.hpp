// Asks the dynamic linker about the executable and the shared objects of this process.
#pragma once

#include <dlfcn.h>

#include <ranklap/base/release.hpp>

namespace ranklap::detail {

// Returns the first definition that the dynamic linker knows of, or null.
inline void* global_symbol(const char* name) noexcept {
  void* address = dlsym(dlopen(nullptr, RTLD_LAZY), name);
  if (address == nullptr) dlerror();  // The program's next dlerror must not report this look-up.
  return address;
}

// `linked` is the address of a weak declaration of `name`, so it is null if the linker saw none.
template <class T>
T* optional_symbol(T* linked, const char* name) noexcept {
  return linked != nullptr ? linked : reinterpret_cast<T*>(global_symbol(name));
}

// Returns the path of the executable or shared object that holds `address`.
inline const char* file_holding(const void* address) noexcept {
  Dl_info module{};
  return dladdr(address, &module) != 0 ? module.dli_fname : "an unknown file";
}

// Keeps the shared object that holds `address` loaded for good, since ranklap will call into it.
inline void pin_module_of(const void* address) noexcept {
  // This fails for the executable, which stays anyway.
  if (dlopen(file_holding(address), RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) == nullptr) dlerror();
}

}  // namespace ranklap::detail
