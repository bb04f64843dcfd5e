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

// RANKLAP_DETAIL_IMPORTED declares a function or variable of the library, and RANKLAP_DETAIL_FIND
// gives its address, or null. Both are used in a file's own functions, not in inline ones.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and types
#ifdef RANKLAP_DETAIL_PRELOADED
static constexpr bool is_preloaded = true;
#define RANKLAP_DETAIL_WRAPPER_PREFIX ""
#define RANKLAP_DETAIL_DECLARE(symbol, prefix, binding, ...) \
  using TypeOf##symbol = __VA_ARGS__;                        \
  static Import imported##symbol{#symbol, sizeof(prefix) > 1};
#define RANKLAP_DETAIL_FIND(symbol)                                      \
  reinterpret_cast<TypeOf##symbol*>(imported##symbol.shared != nullptr   \
                                        ? imported##symbol.shared.load() \
                                        : look_up(imported##symbol, __builtin_return_address(0)))
#else
static constexpr bool is_preloaded = false;
#define RANKLAP_DETAIL_WRAPPER_PREFIX "__wrap_"
#define RANKLAP_DETAIL_DECLARE(symbol, prefix, binding, ...)         \
  using TypeOf##symbol = __VA_ARGS__;                                \
  extern "C" TypeOf##symbol imported##symbol __asm__(prefix #symbol) \
      __attribute__((visibility("default"), binding));
#define RANKLAP_DETAIL_FIND(symbol) (&imported##symbol)
#endif

#define RANKLAP_DETAIL_IMPORTED(symbol, ...) RANKLAP_DETAIL_DECLARE(symbol, "", weak, __VA_ARGS__)

// These begin the definition of a wrapper. A weak reference takes nothing out of a static library,
// so the second is for a function that every version has. cmake/targets/bridges.cmake makes the
// linker's flags from the lines that start with either.
#define RANKLAP_DETAIL_BRIDGED(symbol, ...) RANKLAP_DETAIL_WRAP(symbol, weak, __VA_ARGS__)
#define RANKLAP_DETAIL_BRIDGED_ALWAYS(symbol, ...) RANKLAP_DETAIL_WRAP(symbol, , __VA_ARGS__)
#define RANKLAP_DETAIL_WRAP(symbol, binding, Result, ...)                                  \
  RANKLAP_DETAIL_DECLARE(symbol, "__real_", binding, Result(__VA_ARGS__))                  \
  extern "C" TypeOf##symbol bridged##symbol __asm__(RANKLAP_DETAIL_WRAPPER_PREFIX #symbol) \
      __attribute__((weak, visibility("default")));                                        \
  Result bridged##symbol(__VA_ARGS__)
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace ranklap::detail::bridge
