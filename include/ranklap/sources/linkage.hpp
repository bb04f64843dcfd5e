// Defines the symbols by which a source is found and linked.
#pragma once

#include <ranklap/runtime/client/calls.hpp>

// Link lines name `symbol` with -u, to pull the source out of a static library.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name to declare
#define RANKLAP_DETAIL_LINK_ANCHOR(symbol) \
  extern "C" [[gnu::weak, gnu::visibility("hidden"), gnu::used]] const char symbol = 0;
// NOLINTEND(bugprone-macro-parentheses)

// Defines the Source of that name from its three functions. It is weak, so many files may do this.
#define RANKLAP_DETAIL_SOURCE(symbol, ...)                                                     \
  extern "C" [[gnu::weak, gnu::visibility("default")]] const ::ranklap::detail::Source symbol{ \
      ::ranklap::detail::table_version, __VA_ARGS__};
