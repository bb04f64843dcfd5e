// Declares the functions that a bridge stands in for, and finds those of its library.
#pragma once

#include <atomic>

#include <ranklap/runtime/client/calls.hpp>

namespace ranklap::detail::bridge {

// An Import is a symbol that a preloaded bridge looks up at first use, since its library may be
// loaded late. Plugins may each have a private copy of the library.
struct Import {
  struct PrivateCopy;

  const char* name;
  bool is_bridged;
  std::atomic<void*> shared{nullptr};
  std::atomic<const PrivateCopy*> copies{nullptr};
};

// Returns what `caller` would have found without the bridge, or null.
RANKLAP_DETAIL_LOCAL void* look_up(Import& symbol, const void* caller) noexcept;

// A program may call a function that its library lacks, if it has asked only whether it exists.
template <class Result, class... Parameter>
auto or_stand_in(Result (*function)(Parameter...)) noexcept {
  return function != nullptr ? function : +[](Parameter...) { return Result(); };
}

// RANKLAP_DETAIL_IMPORTED declares a function or variable of the library, and RANKLAP_DETAIL_FIND
// gives its address, or null. Both are used in a file's own functions, not in inline ones.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and types
#ifdef RANKLAP_DETAIL_PRELOADED
static constexpr bool is_preloaded = true;
#define RANKLAP_DETAIL_WRAPPER_PREFIX ""
#define RANKLAP_DETAIL_DECLARE(symbol, prefix, ...) \
  using TypeOf##symbol = __VA_ARGS__;               \
  static Import imported##symbol{#symbol, sizeof(prefix) > 1};
#define RANKLAP_DETAIL_FIND(symbol)                                      \
  reinterpret_cast<TypeOf##symbol*>(imported##symbol.shared != nullptr   \
                                        ? imported##symbol.shared.load() \
                                        : look_up(imported##symbol, __builtin_return_address(0)))
#else
// The references are weak, since each version of a library lacks some of the symbols.
static constexpr bool is_preloaded = false;
#define RANKLAP_DETAIL_WRAPPER_PREFIX "__wrap_"
#define RANKLAP_DETAIL_DECLARE(symbol, prefix, ...)                  \
  using TypeOf##symbol = __VA_ARGS__;                                \
  extern "C" TypeOf##symbol imported##symbol __asm__(prefix #symbol) \
      __attribute__((weak, visibility("default")));
#define RANKLAP_DETAIL_FIND(symbol) (&imported##symbol)
#endif

#define RANKLAP_DETAIL_IMPORTED(symbol, ...) RANKLAP_DETAIL_DECLARE(symbol, "", __VA_ARGS__)

// Begins the definition of a wrapper, in which RANKLAP_DETAIL_NEXT gives the library's function.
// cmake/targets/bridges.cmake makes the linker's flags from the lines that start with this.
#define RANKLAP_DETAIL_BRIDGED(symbol, Result, ...)                                        \
  RANKLAP_DETAIL_DECLARE(symbol, "__real_", Result(__VA_ARGS__))                           \
  extern "C" TypeOf##symbol bridged##symbol __asm__(RANKLAP_DETAIL_WRAPPER_PREFIX #symbol) \
      __attribute__((weak, visibility("default")));                                        \
  Result bridged##symbol(__VA_ARGS__)
#define RANKLAP_DETAIL_NEXT(symbol) or_stand_in(RANKLAP_DETAIL_FIND(symbol))
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace ranklap::detail::bridge
