// Fills the runtime's MpiTable with the user's MPI. ranklap calls PMPI_* throughout, so that no
// tool counts its traffic as the program's. Ranks of different releases may share a communicator,
// so the collective calls that these functions make must never change.
#pragma once

#include <mpi.h>

#include <type_traits>

#include <ranklap/base/transport_table.hpp>

namespace ranklap::detail::mpi {

// MPI's handles are pointers in some libraries and integers in others.
template <class To, class From>
To cast_handle(From handle) noexcept {
  if constexpr (std::is_pointer_v<To> || std::is_pointer_v<From>) {
    return reinterpret_cast<To>(handle);
  } else {
    return static_cast<To>(handle);
  }
}

inline CommHandle handle_of(MPI_Comm comm) noexcept { return cast_handle<CommHandle>(comm); }
inline MPI_Comm comm_of(CommHandle handle) noexcept { return cast_handle<MPI_Comm>(handle); }

inline int rank(CommHandle comm) noexcept {
  int rank = 0;
  PMPI_Comm_rank(comm_of(comm), &rank);
  return rank;
}

inline int size(CommHandle comm) noexcept {
  int size = 1;
  PMPI_Comm_size(comm_of(comm), &size);
  return size;
}

// A rank of another world, as MPI_Comm_spawn makes, keeps its own number.
inline int world_rank(CommHandle comm, int rank) noexcept {
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Group world = MPI_GROUP_NULL;
  PMPI_Comm_group(comm_of(comm), &group);
  PMPI_Comm_group(MPI_COMM_WORLD, &world);
  int found = MPI_UNDEFINED;
  PMPI_Group_translate_ranks(group, 1, &rank, world, &found);
  PMPI_Group_free(&group);
  PMPI_Group_free(&world);
  return found == MPI_UNDEFINED ? rank : found;
}

// The send is synchronous, so that its completion shows that the message has left MPI.
inline RequestHandle start_send(CommHandle comm, int to, const char* bytes, int size) noexcept {
  MPI_Request request = MPI_REQUEST_NULL;
  PMPI_Issend(bytes, size, MPI_BYTE, to, 0, comm_of(comm), &request);
  return cast_handle<RequestHandle>(request);
}

inline bool probe(CommHandle comm, int* from, int* size) noexcept {
  int found = 0;
  MPI_Status status{};
  if (PMPI_Iprobe(MPI_ANY_SOURCE, 0, comm_of(comm), &found, &status) != MPI_SUCCESS || found == 0)
    return false;
  *from = status.MPI_SOURCE;
  PMPI_Get_count(&status, MPI_BYTE, size);
  return true;
}

inline RequestHandle start_receive(CommHandle comm, int from, char* bytes, int size) noexcept {
  MPI_Request request = MPI_REQUEST_NULL;
  PMPI_Irecv(bytes, size, MPI_BYTE, from, 0, comm_of(comm), &request);
  return cast_handle<RequestHandle>(request);
}

// A request that has failed counts as complete, since it will get no further.
inline bool is_complete(RequestHandle* handle) noexcept {
  auto request = cast_handle<MPI_Request>(*handle);
  int complete = 0;
  const bool failed = PMPI_Test(&request, &complete, MPI_STATUS_IGNORE) != MPI_SUCCESS;
  *handle = cast_handle<RequestHandle>(request);
  return failed || complete != 0;
}

inline MpiPhase phase() noexcept {
  int initialised = 0;
  int finalised = 0;
  PMPI_Initialized(&initialised);
  PMPI_Finalized(&finalised);
  if (initialised == 0) return MpiPhase::not_initialised;
  if (finalised != 0) return MpiPhase::finalised;
  int level = MPI_THREAD_SINGLE;
  int is_main = 0;
  PMPI_Query_thread(&level);
  PMPI_Is_thread_main(&is_main);
  return is_main == 0 && level < MPI_THREAD_SERIALIZED ? MpiPhase::wrong_thread : MpiPhase::usable;
}

inline CommHandle world() noexcept { return handle_of(MPI_COMM_WORLD); }

inline int get_library_version(char* text, int* length) noexcept {
  return PMPI_Get_library_version(text, length);
}

inline bool is_intercommunicator(CommHandle comm) noexcept {
  int is_inter = 0;
  PMPI_Comm_test_inter(comm_of(comm), &is_inter);
  return is_inter != 0;
}

inline bool have_same_ranks(CommHandle first, CommHandle second) noexcept {
  int likeness = MPI_UNEQUAL;
  PMPI_Comm_compare(comm_of(first), comm_of(second), &likeness);
  return likeness == MPI_IDENT || likeness == MPI_CONGRUENT;
}

// The runtime uses only the first table that it is given, so these serve the whole process.
inline int bound_key = MPI_KEYVAL_INVALID;
inline void (*finalize_function)() noexcept = nullptr;

inline void* bound_manager(CommHandle comm) noexcept {
  void* manager = nullptr;
  int found = 0;
  if (bound_key != MPI_KEYVAL_INVALID)
    PMPI_Comm_get_attr(comm_of(comm), bound_key, static_cast<void*>(&manager), &found);
  return found != 0 ? manager : nullptr;
}

inline void set_bound_manager(CommHandle comm, void* manager) noexcept {
  PMPI_Comm_set_attr(comm_of(comm), bound_key, manager);
}

// MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF.
inline void call_in_finalize(void (*function)() noexcept) noexcept {
  finalize_function = function;
  const auto on_delete = [](MPI_Comm /*self*/, int /*key*/, void* /*value*/,
                            void* /*extra*/) -> int {
    finalize_function();
    PMPI_Comm_free_keyval(&bound_key);
    return MPI_SUCCESS;
  };
  int key = MPI_KEYVAL_INVALID;
  PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, nullptr);
  PMPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
  PMPI_Comm_free_keyval(&key);
  PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &bound_key, nullptr);
}

// An error on a private communicator must not end the job.
inline bool make_private(MPI_Comm comm, CommHandle* result) noexcept {
  if (comm == MPI_COMM_NULL) return false;
  PMPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  *result = handle_of(comm);
  return true;
}

// Unlike MPI_Comm_dup, a split runs none of the program's attribute callbacks.
inline bool copy(CommHandle handle, CommHandle* result) noexcept {
  MPI_Comm comm = comm_of(handle);
  MPI_Comm own = MPI_COMM_NULL;
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  PMPI_Comm_get_errhandler(comm, &handler);
  PMPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  const int error = PMPI_Comm_split(comm, 0, rank(handle), &own);
  PMPI_Comm_set_errhandler(comm, handler);
  PMPI_Errhandler_free(&handler);
  return error == MPI_SUCCESS && make_private(own, result);
}

// This is collective on those ranks alone, so it cannot meet another program's collectives.
inline bool create(const int* world_ranks, int count, CommHandle* result) noexcept {
  constexpr int rare_tag = 32749;
  MPI_Group world = MPI_GROUP_NULL;
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm own = MPI_COMM_NULL;
  PMPI_Comm_group(MPI_COMM_WORLD, &world);
  PMPI_Group_incl(world, count, world_ranks, &group);
  PMPI_Comm_create_group(MPI_COMM_WORLD, group, rare_tag, &own);
  PMPI_Group_free(&group);
  PMPI_Group_free(&world);
  return make_private(own, result);
}

inline void free(CommHandle handle) noexcept {
  MPI_Comm comm = comm_of(handle);
  PMPI_Comm_free(&comm);
}

inline void barrier(CommHandle comm) noexcept { PMPI_Barrier(comm_of(comm)); }

inline RequestHandle start_barrier(CommHandle comm) noexcept {
  MPI_Request request = MPI_REQUEST_NULL;
  PMPI_Ibarrier(comm_of(comm), &request);
  return cast_handle<RequestHandle>(request);
}

inline int minimum(CommHandle comm, int value) noexcept {
  PMPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MIN, comm_of(comm));
  return value;
}

inline void broadcast_int(CommHandle comm, int root, int* value) noexcept {
  PMPI_Bcast(value, 1, MPI_INT, root, comm_of(comm));
}

inline void broadcast_text(CommHandle comm, int root, char* text, int size) noexcept {
  PMPI_Bcast(text, size, MPI_CHAR, root, comm_of(comm));
}

inline constexpr MpiTable table{
    {rank, size, world_rank, start_send, probe, start_receive, is_complete},
    phase,
    world,
    get_library_version,
    is_intercommunicator,
    have_same_ranks,
    bound_manager,
    set_bound_manager,
    call_in_finalize,
    copy,
    create,
    free,
    barrier,
    start_barrier,
    minimum,
    broadcast_int,
    broadcast_text};

}  // namespace ranklap::detail::mpi
