// The runtime wraps a few functions of the C library. This is how a wrapper is declared, and how it
// finds the function that it hides.
#pragma once

#include <dlfcn.h>

#include <atomic>

#include <ranklap/system/dynamic_linking.hpp>

// The assembler name keeps a wrapper apart from the C library's declaration. It is weak, so a
// process may have several, and a definition of the program's own takes precedence.
#define RANKLAP_DETAIL_WRAPS(symbol) __asm__(#symbol) __attribute__((weak, visibility("default")))

namespace ranklap::detail {

// A NextFunction is the definition that a wrapper hides. It is constant-initialised, since other
// libraries' constructors may call the wrapper first. `fallback` serves a static program.
template <class Function>
class NextFunction {
 public:
  constexpr explicit NextFunction(const char* name, Function* fallback = nullptr)
      : name_(name), fallback_(fallback) {}

  // The result of RTLD_NEXT depends on the calling file, so each has its own copy of this.
  RANKLAP_DETAIL_LOCAL Function* get() noexcept {
    if (found_ != nullptr) return found_;
    auto* const next = reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name_));
    if (next != nullptr) return found_ = next;
    dlerror();
    // This file comes after the C library, or the program is static.
    return found_ =
               fallback_ != nullptr ? fallback_ : reinterpret_cast<Function*>(global_symbol(name_));
  }

 private:
  const char* name_;
  Function* fallback_;
  std::atomic<Function*> found_{nullptr};
};

}  // namespace ranklap::detail
