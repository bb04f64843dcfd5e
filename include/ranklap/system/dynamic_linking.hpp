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

// An OpenLibrary searches a shared object that is already loaded, and those that it needs, even if
// they were loaded privately. It is empty for any other file, and for the executable.
class OpenLibrary {
 public:
  explicit OpenLibrary(const char* file) noexcept
      : handle_(*file == '\0' ? nullptr : dlopen(file, RTLD_LAZY | RTLD_NOLOAD)) {}
  OpenLibrary(const OpenLibrary&) = delete;
  OpenLibrary& operator=(const OpenLibrary&) = delete;
  ~OpenLibrary() {
    if (handle_ != nullptr) dlclose(handle_);
    dlerror();
  }

  explicit operator bool() const noexcept { return handle_ != nullptr; }
  void* find(const char* name) const noexcept { return *this ? dlsym(handle_, name) : nullptr; }

 private:
  void* handle_;
};

// Keeps the shared object that holds `address` loaded for good, since ranklap will call into it.
inline void pin_module_of(const void* address) noexcept {
  // This fails for the executable, which stays anyway.
  if (dlopen(file_holding(address), RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) == nullptr) dlerror();
}

}  // namespace ranklap::detail
