// Defines a wrapper for each row of sources/mpi_calls.hpp, in C and in Fortran. ranklap::pmpi and
// the preload library each include this in one file. Every symbol is weak, so a program may hold
// the wrappers twice, and a wrapper of the program's own takes precedence.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <tuple>

#include <ranklap/mpi.hpp>
#include <ranklap/sources/linkage.hpp>
#include <ranklap/sources/mpi_calls.hpp>

#include "call_forwarding.hpp"
#include "pcontrol.hpp"

// Open MPI 5 has the calls of MPI 4.0 but for those with large counts, so its MPI_VERSION is 3.
#if MPI_VERSION >= 4 || (defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION >= 5)
#define RANKLAP_DETAIL_HAS_MPI_4_CALLS
#endif

// A preloaded wrapper may run with another MPI, whose handles are wider than this one's. So it
// takes whole machine words, which it can forward intact, and it needs no MPI symbol.
#ifdef RANKLAP_DETAIL_PRELOAD
#define RANKLAP_DETAIL_C_TYPE(name, place) Word
#define RANKLAP_DETAIL_LINKED(name) nullptr
#define RANKLAP_DETAIL_CHECK_SIZE(name, size)
#else
#define RANKLAP_DETAIL_C_TYPE(name, place) std::tuple_element_t<place, Parameters<decltype(name)>>
#define RANKLAP_DETAIL_LINKED(name) reinterpret_cast<AnyFunction>(&P##name)
#define RANKLAP_DETAIL_CHECK_SIZE(name, size) \
  static_assert(std::tuple_size_v<Parameters<decltype(name)>> == (size));
#endif

// clang-format off
#define RANKLAP_DETAIL_EACH_0(make, name)
#define RANKLAP_DETAIL_EACH_1(make, name) make(name, 0)
#define RANKLAP_DETAIL_EACH_2(make, name) RANKLAP_DETAIL_EACH_1(make, name), make(name, 1)
#define RANKLAP_DETAIL_EACH_3(make, name) RANKLAP_DETAIL_EACH_2(make, name), make(name, 2)
#define RANKLAP_DETAIL_EACH_4(make, name) RANKLAP_DETAIL_EACH_3(make, name), make(name, 3)
#define RANKLAP_DETAIL_EACH_5(make, name) RANKLAP_DETAIL_EACH_4(make, name), make(name, 4)
#define RANKLAP_DETAIL_EACH_6(make, name) RANKLAP_DETAIL_EACH_5(make, name), make(name, 5)
#define RANKLAP_DETAIL_EACH_7(make, name) RANKLAP_DETAIL_EACH_6(make, name), make(name, 6)
#define RANKLAP_DETAIL_EACH_8(make, name) RANKLAP_DETAIL_EACH_7(make, name), make(name, 7)
#define RANKLAP_DETAIL_EACH_9(make, name) RANKLAP_DETAIL_EACH_8(make, name), make(name, 8)
#define RANKLAP_DETAIL_EACH_10(make, name) RANKLAP_DETAIL_EACH_9(make, name), make(name, 9)
#define RANKLAP_DETAIL_EACH_11(make, name) RANKLAP_DETAIL_EACH_10(make, name), make(name, 10)
#define RANKLAP_DETAIL_EACH_12(make, name) RANKLAP_DETAIL_EACH_11(make, name), make(name, 11)
#define RANKLAP_DETAIL_EACH_13(make, name) RANKLAP_DETAIL_EACH_12(make, name), make(name, 12)
#define RANKLAP_DETAIL_EACH_14(make, name) RANKLAP_DETAIL_EACH_13(make, name), make(name, 13)
// clang-format on

#define RANKLAP_DETAIL_C_PARAMETER(name, place) RANKLAP_DETAIL_C_TYPE(name, place) argument##place
#define RANKLAP_DETAIL_FORTRAN_PARAMETER(name, place) Word argument##place
#define RANKLAP_DETAIL_ARGUMENT(name, place) to_word(argument##place)

// tools/as_caliper/mpi_wrappers.cpp gives each wrapper a symbol version.
#ifndef RANKLAP_DETAIL_SET_VERSION
#define RANKLAP_DETAIL_SET_VERSION(symbol)
#endif

// The assembler name lets the wrapper's parameters differ from those that <mpi.h> declares. The
// empty assembler statement prevents a tail call, since this frame names the call in a stack.
#define RANKLAP_DETAIL_WRAPPER(symbol, name, size, parameter, linked, plan, language)       \
  RANKLAP_DETAIL_SET_VERSION(symbol)                                                        \
  [[gnu::weak, gnu::visibility("default")]] int wrap_##symbol(                              \
      RANKLAP_DETAIL_EACH_##size(parameter, name)) __asm__(#symbol);                        \
  int wrap_##symbol(RANKLAP_DETAIL_EACH_##size(parameter, name)) {                          \
    RANKLAP_DETAIL_WRAPPED(symbol, name, plan, language);                                   \
    if (!calls::plan.begins_or_ends_mpi() && is_idle(wrapped)) {                            \
      return reinterpret_cast<Forward<size>::Function>(relaxed(wrapped.next))(              \
          RANKLAP_DETAIL_EACH_##size(RANKLAP_DETAIL_ARGUMENT, name));                       \
    }                                                                                       \
    const int result =                                                                      \
        Forward<size>::record(wrapped, linked, __builtin_return_address(0),                 \
                              {RANKLAP_DETAIL_EACH_##size(RANKLAP_DETAIL_ARGUMENT, name)}); \
    __asm__ volatile("");                                                                   \
    return result;                                                                          \
  }

#define RANKLAP_DETAIL_C_WRAPPER(name, size, plan, language)           \
  RANKLAP_DETAIL_CHECK_SIZE(name, size)                                \
  RANKLAP_DETAIL_WRAPPER(name, name, size, RANKLAP_DETAIL_C_PARAMETER, \
                         RANKLAP_DETAIL_LINKED(name), plan, language)

#define RANKLAP_DETAIL_FORTRAN_WRAPPER(symbol, name, size, plan, language)                    \
  RANKLAP_DETAIL_WRAPPER(symbol, name, size, RANKLAP_DETAIL_FORTRAN_PARAMETER, nullptr, plan, \
                         language)

// A wrapper takes the place of MPI's function, so the linker may see no need for MPI's Fortran
// library. Naming another spelling of the function, with no relocation, makes it keep that library
// if it is there, and is no error if not. In a shared library it would be one.
#if defined(MPICH_VERSION) && (!defined(__PIC__) || defined(__PIE__))
#define RANKLAP_DETAIL_KEEP_BINDING(symbol) __asm__(".globl p" #symbol "_");
#else
#define RANKLAP_DETAIL_KEEP_BINDING(symbol)
#endif

#ifdef RANKLAP_DETAIL_PRELOAD
#define RANKLAP_DETAIL_DECLARE_LINKED(symbol)
#define RANKLAP_DETAIL_LINKED_MPIF(symbol) nullptr
#else
#define RANKLAP_DETAIL_DECLARE_LINKED(symbol) \
  RANKLAP_DETAIL_KEEP_BINDING(symbol)         \
  RANKLAP_DETAIL_WEAK void linked_##symbol() __asm__("p" #symbol);
#define RANKLAP_DETAIL_LINKED_MPIF(symbol) linked_##symbol
#endif

// mpif.h and `use mpi` share their symbols.
#define RANKLAP_DETAIL_MPIF_WRAPPER(symbol, name, size, plan)                  \
  RANKLAP_DETAIL_DECLARE_LINKED(symbol)                                        \
  RANKLAP_DETAIL_WRAPPER(symbol, name, size, RANKLAP_DETAIL_FORTRAN_PARAMETER, \
                         RANKLAP_DETAIL_LINKED_MPIF(symbol), plan, fortran)

// Some Fortran bindings call the C wrappers and others go straight to PMPI, so all are wrapped. The
// standard ABI names no Fortran symbols, since bindings for it are written on top of C's.
#if defined(RANKLAP_NO_FORTRAN_WRAPPERS) || defined(RANKLAP_DETAIL_STANDARD_ABI)
#define RANKLAP_DETAIL_NO_FORTRAN_WRAPPERS
#define RANKLAP_DETAIL_FORTRAN_WRAPPERS(name, lower, size, plan)
#elif defined(MPICH_VERSION)
#define RANKLAP_DETAIL_FORTRAN_WRAPPERS(name, lower, size, plan)                \
  RANKLAP_DETAIL_MPIF_WRAPPER(mpi_##lower##_, name, size, plan)                 \
  RANKLAP_DETAIL_FORTRAN_WRAPPER(mpi_##lower##_f08_, name, size, plan, fortran) \
  RANKLAP_DETAIL_FORTRAN_WRAPPER(mpi_##lower##_f08ts_, name, size, plan, fortran)
#else
#define RANKLAP_DETAIL_FORTRAN_WRAPPERS(name, lower, size, plan) \
  RANKLAP_DETAIL_MPIF_WRAPPER(mpi_##lower##_, name, size, plan)  \
  RANKLAP_DETAIL_FORTRAN_WRAPPER(mpi_##lower##_f08_, name, size, plan, fortran)
#endif

// MPICH 4 and MPICH 5 name mpi_f08's calls with large counts differently. `kind` is f08ts for a
// call that takes a buffer of any type, and otherwise f08.
#if MPI_VERSION >= 4 && !defined(RANKLAP_DETAIL_NO_FORTRAN_WRAPPERS)
#define RANKLAP_DETAIL_LARGE_FORTRAN_WRAPPERS(name, lower, kind, size, plan)      \
  RANKLAP_DETAIL_FORTRAN_WRAPPER(mpi_##lower##_##kind##_large_, name, size, plan, \
                                 fortran_large_counts)                            \
  RANKLAP_DETAIL_FORTRAN_WRAPPER(mpi_##lower##_c_##kind##_, name, size, plan, fortran_large_counts)
#else
#define RANKLAP_DETAIL_LARGE_FORTRAN_WRAPPERS(name, lower, kind, size, plan)
#endif

#define RANKLAP_DETAIL_CALL(name, lower, size, fortran_size, plan) \
  RANKLAP_DETAIL_C_WRAPPER(MPI_##name, size, plan, c)              \
  RANKLAP_DETAIL_FORTRAN_WRAPPERS(MPI_##name, lower, fortran_size, plan)

#if MPI_VERSION >= 4
#define RANKLAP_DETAIL_COUNTED_CALL(name, lower, size, fortran_size, plan) \
  RANKLAP_DETAIL_CALL(name, lower, size, fortran_size, plan)               \
  RANKLAP_DETAIL_C_WRAPPER(MPI_##name##_c, size, plan, c_large_counts)     \
  RANKLAP_DETAIL_LARGE_FORTRAN_WRAPPERS(MPI_##name##_c, lower, f08ts, fortran_size, plan)
#else
#define RANKLAP_DETAIL_COUNTED_CALL RANKLAP_DETAIL_CALL
#endif

namespace ranklap::detail {
namespace pmpi {

template <class... Parameter>
std::tuple<Parameter...> parameters_of(int (*)(Parameter...));

template <class Function>
using Parameters = decltype(parameters_of(static_cast<Function*>(nullptr)));

// NOLINTBEGIN(misc-definitions-in-headers): weak
RANKLAP_DETAIL_MPI_3_CALLS(RANKLAP_DETAIL_CALL, RANKLAP_DETAIL_COUNTED_CALL)
// A preloaded library may run with a later release of its MPI, such as Open MPI 5 in place of 4.
#if defined(RANKLAP_DETAIL_HAS_MPI_4_CALLS) || defined(RANKLAP_DETAIL_PRELOAD)
RANKLAP_DETAIL_MPI_4_CALLS(RANKLAP_DETAIL_CALL, RANKLAP_DETAIL_COUNTED_CALL)
#endif
#if MPI_VERSION > 4 || (MPI_VERSION == 4 && MPI_SUBVERSION >= 1)
RANKLAP_DETAIL_MPI_4_1_CALLS(RANKLAP_DETAIL_CALL, RANKLAP_DETAIL_COUNTED_CALL)
#endif

// These are not timed. They keep the stand-in of fatal_errors.hpp from the program.
RANKLAP_DETAIL_CALL(Comm_get_errhandler, comm_get_errhandler, 2, 3, get_handler)
RANKLAP_DETAIL_CALL(Comm_set_errhandler, comm_set_errhandler, 2, 3, set_handler)
RANKLAP_DETAIL_CALL(Comm_call_errhandler, comm_call_errhandler, 2, 3, call_handler)

RANKLAP_DETAIL_PCONTROL_WRAPPER(MPI_Pcontrol, RANKLAP_DETAIL_LINKED(MPI_Pcontrol), c)
#ifndef RANKLAP_DETAIL_NO_FORTRAN_WRAPPERS
RANKLAP_DETAIL_DECLARE_LINKED(mpi_pcontrol_)
RANKLAP_DETAIL_PCONTROL_WRAPPER(mpi_pcontrol_, RANKLAP_DETAIL_LINKED_MPIF(mpi_pcontrol_), fortran)
RANKLAP_DETAIL_PCONTROL_WRAPPER(mpi_pcontrol_f08_, nullptr, fortran)

// The calls that return an address have further symbols: in `use mpi` for a C_PTR, and in mpi_f08
// for large counts. tests/sources/test_wrapped_symbols.py looks for any that are missing here.
RANKLAP_DETAIL_MPIF_WRAPPER(mpi_alloc_mem_cptr_, MPI_Alloc_mem, 4, none)
RANKLAP_DETAIL_MPIF_WRAPPER(mpi_win_allocate_cptr_, MPI_Win_allocate, 7, allocate_window)
RANKLAP_DETAIL_MPIF_WRAPPER(mpi_win_allocate_shared_cptr_, MPI_Win_allocate_shared, 7,
                            allocate_window)
RANKLAP_DETAIL_LARGE_FORTRAN_WRAPPERS(MPI_Win_allocate_c, win_allocate, f08, 7, allocate_window)
RANKLAP_DETAIL_LARGE_FORTRAN_WRAPPERS(MPI_Win_allocate_shared_c, win_allocate_shared, f08, 7,
                                      allocate_window)
RANKLAP_DETAIL_LARGE_FORTRAN_WRAPPERS(MPI_Buffer_detach_c, buffer_detach, f08, 3, none)
RANKLAP_DETAIL_LARGE_FORTRAN_WRAPPERS(MPI_Comm_detach_buffer_c, comm_detach_buffer, f08, 4, none)
RANKLAP_DETAIL_LARGE_FORTRAN_WRAPPERS(MPI_Session_detach_buffer_c, session_detach_buffer, f08, 4,
                                      none)
#endif

#ifndef RANKLAP_DETAIL_PRELOAD
// Going straight to PMPI would hide the call from a tool that is preloaded.
[[gnu::weak]] AnyFunction find_next(const char* symbol, AnyFunction linked,
                                    const void* /*caller*/) noexcept {
  const AnyFunction next = next_definition(symbol);
  return next != nullptr ? next : linked;
}
#endif

[[gnu::destructor]] static void call_on_unload() noexcept { on_unload(); }

}  // namespace pmpi

RANKLAP_DETAIL_SOURCE(ranklap_mpi_source_v1, pmpi::apply_options, pmpi::add_to_report, nullptr)
// NOLINTEND(misc-definitions-in-headers)

}  // namespace ranklap::detail
