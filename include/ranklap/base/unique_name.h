// Makes names for the variables that the annotation macros declare, in C and in C++.
#pragma once

// The -Wpedantic of a recent clang warns of __COUNTER__ unless a system header spells it.
#ifdef __clang__
#pragma clang system_header
#endif

#define RANKLAP_DETAIL_COUNTER __COUNTER__
#define RANKLAP_DETAIL_PASTE(a, b) a##b
#define RANKLAP_DETAIL_JOIN(a, b) RANKLAP_DETAIL_PASTE(a, b)
