// These are Caliper's annotation macros. A name may be made at run time and need not outlive the
// call.
#pragma once

#include "cali.h"

#define CALI_MARK_BEGIN(name) cali_begin_region(name)
#define CALI_MARK_END(name) cali_end_region(name)
#define CALI_MARK_FUNCTION_BEGIN CALI_MARK_BEGIN(__func__)
#define CALI_MARK_FUNCTION_END CALI_MARK_END(__func__)
#define CALI_MARK_PHASE_BEGIN(name) cali_begin_phase(name)
#define CALI_MARK_PHASE_END(name) cali_end_phase(name)
#define CALI_MARK_COMM_REGION_BEGIN(name) cali_begin_comm_region(name)
#define CALI_MARK_COMM_REGION_END(name) cali_end_comm_region(name)

// There is no block around the statement, so what it declares stays in scope.
#define CALI_WRAP_STATEMENT(name, ...) \
  CALI_MARK_BEGIN(name);               \
  __VA_ARGS__;                         \
  CALI_MARK_END(name)

// It begins with a statement, since in C a label cannot stand before a declaration.
#define CALI_MARK_LOOP_BEGIN(loop_id, name)                             \
  cali_begin_string_byname("loop", name);                               \
  cali_id_t ranklap_cali_iterations_##loop_id __attribute__((unused)) = \
      cali_make_loop_iteration_attribute(name)
#define CALI_MARK_LOOP_END(loop_id) cali_end_byname("loop")
#define CALI_MARK_ITERATION_BEGIN(loop_id, index) \
  cali_begin_int(ranklap_cali_iterations_##loop_id, RANKLAP_DETAIL_CALI_INT(index))
#define CALI_MARK_ITERATION_END(loop_id) cali_end(ranklap_cali_iterations_##loop_id)

#ifndef __cplusplus
#define RANKLAP_DETAIL_CALI_INT(value) ((int)(value))
#else
#define RANKLAP_DETAIL_CALI_INT(value) static_cast<int>(value)

#include "Annotation.h"

#define RANKLAP_DETAIL_CALI_PASTE(a, b) a##b
#define RANKLAP_DETAIL_CALI_JOIN(a, b) RANKLAP_DETAIL_CALI_PASTE(a, b)

#define CALI_CXX_MARK_FUNCTION const ::cali::Function RANKLAP_DETAIL_CALI_UNIQUE(__func__)
#define CALI_CXX_MARK_SCOPE(name) const ::cali::ScopeAnnotation RANKLAP_DETAIL_CALI_UNIQUE(name)
#define CALI_CXX_MARK_LOOP_BEGIN(loop_id, name) ::cali::Loop ranklap_cali_loop_##loop_id(name)
#define CALI_CXX_MARK_LOOP_END(loop_id) ranklap_cali_loop_##loop_id.end()
#define CALI_CXX_MARK_LOOP_ITERATION(loop_id, index)        \
  const ::cali::Loop::Iteration RANKLAP_DETAIL_CALI_UNIQUE( \
      ranklap_cali_loop_##loop_id.iteration(static_cast<std::int64_t>(index)))

// The -Wpedantic of a recent clang warns of __COUNTER__ unless a system header spells it. The
// pragma applies to the rest of the file.
#ifdef __clang__
#pragma clang system_header
#endif
#define RANKLAP_DETAIL_CALI_UNIQUE RANKLAP_DETAIL_CALI_JOIN(ranklap_cali_scope_, __COUNTER__)
#endif
