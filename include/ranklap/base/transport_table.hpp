// The tables of C functions through which the runtime communicates. It never includes <mpi.h>, so
// one compiled runtime serves every MPI: mpi/transport.hpp fills these in the user's own build.
#pragma once

#include <cstdint>

#include <ranklap/base/release.hpp>

namespace ranklap::detail {

// An MPI_Comm and an MPI_Request, as integers that are wide enough for any MPI's.
using CommHandle = std::uintptr_t;
using RequestHandle = std::uintptr_t;

// TransportTable moves bytes between the ranks of a private communicator. Nothing in it blocks.
struct TransportTable {
  int (*rank)(CommHandle) noexcept;
  int (*size)(CommHandle) noexcept;
  int (*world_rank)(CommHandle, int rank) noexcept;
  RequestHandle (*start_send)(CommHandle, int to, const char* bytes, int size) noexcept;
  // Returns whether a message is waiting. Messages from one rank arrive in order.
  bool (*probe)(CommHandle, int* from, int* size) noexcept;
  RequestHandle (*start_receive)(CommHandle, int from, char* bytes, int size) noexcept;
  bool (*is_complete)(RequestHandle*) noexcept;
};

enum class MpiPhase : int { usable, not_initialised, finalised, wrong_thread };

// MpiTable adds the calls that set-up and the end of a job need.
struct MpiTable {
  TransportTable transport;

  MpiPhase (*phase)() noexcept;
  CommHandle (*world)() noexcept;
  int (*get_library_version)(char* text, int* length) noexcept;
  bool (*is_intercommunicator)(CommHandle) noexcept;
  bool (*have_same_ranks)(CommHandle, CommHandle) noexcept;
  // An attribute of the user's communicator remembers the manager that is bound to it.
  void* (*bound_manager)(CommHandle) noexcept;
  void (*set_bound_manager)(CommHandle, void* manager) noexcept;
  // Has MPI_Finalize call the function first thing, while MPI still works.
  void (*call_in_finalize)(void (*function)() noexcept) noexcept;

  // The rest are collective. The first two make a private communicator, or return false.
  bool (*copy)(CommHandle, CommHandle* copy) noexcept;
  bool (*create)(const int* world_ranks, int count, CommHandle* created) noexcept;
  void (*free)(CommHandle) noexcept;
  void (*barrier)(CommHandle) noexcept;
  RequestHandle (*start_barrier)(CommHandle) noexcept;
  int (*minimum)(CommHandle, int value) noexcept;
  void (*broadcast_int)(CommHandle, int root, int* value) noexcept;
  void (*broadcast_text)(CommHandle, int root, char* text, int size) noexcept;
};

}  // namespace ranklap::detail
