// This is ranklap's C99 interface: regions, iterations, counts, metadata, managers and binding.
// Each function does what its namesake in C++ does, and C and C++ regions nest in one tree.
// The communicator functions are here if <mpi.h> can be included and RANKLAP_NO_MPI is not defined.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <ranklap/base/unique_name.h>

#if !defined(RANKLAP_NO_MPI) && __has_include(<mpi.h>)
#include <mpi.h>
#define RANKLAP_DETAIL_C_HAS_MPI
#endif

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

// A name need not outlive the call. A region ends on the thread that began it.
void ranklap_begin_region(const char* name);
void ranklap_end_region(const char* name);

// An iteration is a region with an index.
void ranklap_begin_iteration(const char* name, int64_t index);
void ranklap_end_iteration(const char* name);

// Adds an amount of work, such as cells or iterations, to the innermost open region.
void ranklap_add_count(const char* name, double amount);

// Each adds to the metadata of every later report. Setting a key again replaces its value.
void ranklap_metadata(const char* key, const char* value);
void ranklap_metadata_int(const char* key, int64_t value);
void ranklap_metadata_double(const char* key, double value);

// The functions that take a manager treat NULL as a manager that does nothing.
typedef struct ranklap_channel_manager ranklap_channel_manager;

// `name` labels the reports. If it is NULL, the program's name does.
ranklap_channel_manager* ranklap_channel_manager_new(const char* name);

// Returns the manager of the channels in RANKLAP_CONFIG, which may be empty. It is started already.
ranklap_channel_manager* ranklap_environment(void);

// Deletes a manager. If it was started and never flushed, it first writes this rank's own output.
// The managers from ranklap_environment and ranklap_bind_communicator are not deleted.
void ranklap_channel_manager_delete(ranklap_channel_manager* manager);

// Adds the channels of a configuration string, and returns whether all of it was valid. The valid
// part runs either way. `*message` gets a line for each mistake, and is valid until the manager's
// next add or its deletion. If `message` is NULL, those lines go to stderr.
bool ranklap_channel_manager_add(ranklap_channel_manager* manager, const char* config,
                                 const char** message);

void ranklap_channel_manager_start(ranklap_channel_manager* manager);
void ranklap_channel_manager_stop(ranklap_channel_manager* manager);
bool ranklap_channel_manager_empty(const ranklap_channel_manager* manager);

// Writes this rank's own output, with no communication. It resets nothing.
void ranklap_channel_manager_flush(ranklap_channel_manager* manager);

#ifdef RANKLAP_DETAIL_C_HAS_MPI
// This is collective on `comm`. The channels of RANKLAP_CONFIG then write one report for it, inside
// MPI_Finalize. `name` may be NULL, and the result may be ignored.
ranklap_channel_manager* ranklap_bind_communicator(MPI_Comm comm, const char* name);

// Makes a manager that reports for `comm`. This is collective on `comm`.
ranklap_channel_manager* ranklap_mpi_channel_manager_new(MPI_Comm comm, const char* name);

// Writes one report for the manager's communicator, within flush.timeout. A manager that has no
// communicator writes this rank's own.
void ranklap_channel_manager_collective_flush(ranklap_channel_manager* manager);
#endif

// These functions are only for the macros below.
void* ranklap_detail_enter(const char* name);
void* ranklap_detail_enter_iteration(const char* name, int64_t index);
void ranklap_detail_leave(void* const* region);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#ifdef RANKLAP_DISABLE
// The value is never evaluated. It still counts as used, which in sizeof a lambda's capture does
// not.
#define RANKLAP_DETAIL_UNUSED(value) (1 ? (void)0 : (void)(value))
#define ranklap_begin_region(name) RANKLAP_DETAIL_UNUSED(name)
#define ranklap_end_region(name) RANKLAP_DETAIL_UNUSED(name)
#define ranklap_begin_iteration(name, index) RANKLAP_DETAIL_UNUSED(((void)(name), (index)))
#define ranklap_end_iteration(name) RANKLAP_DETAIL_UNUSED(name)
#define ranklap_add_count(name, amount) RANKLAP_DETAIL_UNUSED(((void)(name), (amount)))
#endif

// These macros open regions that end with their block, however it is left, except by longjmp. C++
// gets them from <ranklap/annotate.hpp>.
#ifndef __cplusplus
#ifdef RANKLAP_DISABLE
#define RANKLAP_SCOPE(name) ranklap_begin_region(name)
#define RANKLAP_ITERATION(name, index) ranklap_begin_iteration(name, index)
#else
#define RANKLAP_DETAIL_REGION                                              \
  void* const RANKLAP_DETAIL_JOIN(ranklap_region_, RANKLAP_DETAIL_COUNTER) \
      __attribute__((cleanup(ranklap_detail_leave), unused))
#define RANKLAP_SCOPE(name) RANKLAP_DETAIL_REGION = ranklap_detail_enter(name)
#define RANKLAP_ITERATION(name, index) \
  RANKLAP_DETAIL_REGION = ranklap_detail_enter_iteration(name, (int64_t)(index))
#endif
#define RANKLAP_FUNCTION() RANKLAP_SCOPE(__func__)
#define RANKLAP_COUNT(name, amount) ranklap_add_count(name, (double)(amount))
#endif
