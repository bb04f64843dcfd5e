// Gives ranklap's C++ symbols names that depend on the release and on the C++ library's ABI.
// Otherwise the dynamic linker would mix them with those of another shared object in the process,
// whose classes may be laid out differently. Include this header before any other mention of
// ranklap::detail, so that the name means the namespace that is declared here.
#pragma once

#include <cstddef>  // This defines the macros that tell the C++ libraries apart.

#if defined(_LIBCPP_VERSION)
#define RANKLAP_DETAIL_ABI release_5_libcxx
#elif defined(_GLIBCXX_DEBUG)
#define RANKLAP_DETAIL_ABI release_5_debug
#elif defined(_GLIBCXX_USE_CXX11_ABI) && !_GLIBCXX_USE_CXX11_ABI
#define RANKLAP_DETAIL_ABI release_5_old_string
#else
#define RANKLAP_DETAIL_ABI release_5
#endif

// Programs may declare the managers and Profile without including a header, so those classes stay
// outside the inline namespace. Each of their functions carries this tag instead.
#define RANKLAP_DETAIL_QUOTE(word) #word
#define RANKLAP_DETAIL_TAG_WITH(abi) __attribute__((abi_tag(RANKLAP_DETAIL_QUOTE(abi))))
#define RANKLAP_DETAIL_TAGGED RANKLAP_DETAIL_TAG_WITH(RANKLAP_DETAIL_ABI)

// Each executable and shared object has its own copy of a function or variable with this mark.
#define RANKLAP_DETAIL_LOCAL __attribute__((visibility("hidden")))

// This marks where code that runs for each region, count or MPI call is entered through a pointer.
// src/hot_code.cpp compiles only what has the mark, and what that calls.
#ifdef RANKLAP_DETAIL_HOT_CODE_ONLY
#define RANKLAP_DETAIL_HOT_ENTRY __attribute__((used))
#else
#define RANKLAP_DETAIL_HOT_ENTRY
#endif

namespace ranklap {
inline namespace RANKLAP_DETAIL_ABI {
namespace detail {}
}  // namespace RANKLAP_DETAIL_ABI
}  // namespace ranklap
