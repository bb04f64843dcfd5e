// Computes how many bytes a call moves. It runs only after the call has succeeded, and reads only
// arguments that are significant on this rank, since the others may hold anything.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <cstdint>
#include <optional>

#include "call_arguments.hpp"

namespace ranklap::detail {

inline std::int64_t bytes_of(std::int64_t count, MPI_Datatype type) {
  MPI_Count size = 0;
  if (count > 0) PMPI_Type_size_x(type, &size);
  return count * std::max<MPI_Count>(size, 0);
}

// Returns the size of the message, or nothing if the receive was cancelled, inactive or from
// MPI_PROC_NULL.
[[gnu::noinline]] inline std::optional<std::int64_t> bytes_received(MPI_Status status) {
  int cancelled = 0;
  PMPI_Test_cancelled(&status, &cancelled);
  if (cancelled != 0 || status.MPI_SOURCE < 0) return std::nullopt;
  MPI_Count bytes = 0;
  PMPI_Get_elements_x(&status, MPI_BYTE, &bytes);
  return std::max<MPI_Count>(bytes, 0);
}

// Returns the size of the call's one block, or of that for `partner` if each has its own.
[[gnu::noinline]] inline std::int64_t block_bytes(CallArguments call, int partner = 0) {
  return bytes_of(
      call.has(Arg::counts) ? call.count_at(Arg::counts, partner) : call.count(Arg::count),
      call.has(Arg::types) ? call.type_at(partner) : call.type(Arg::type));
}

class Neighbors {
 public:
  Neighbors(MPI_Comm comm, int rank) : comm_(comm) {
    int weighted = 0;
    PMPI_Topo_test(comm, &topology_);
    if (topology_ == MPI_CART) PMPI_Cartdim_get(comm, &sources_);
    if (topology_ == MPI_GRAPH) PMPI_Graph_neighbors_count(comm, rank, &sources_);
    destinations_ = sources_ *= topology_ == MPI_CART ? 2 : 1;
    if (topology_ == MPI_DIST_GRAPH)
      PMPI_Dist_graph_neighbors_count(comm, &sources_, &destinations_, &weighted);
  }

  int count(Direction direction) const {
    return direction == Direction::send ? destinations_ : sources_;
  }

  // A Cartesian communicator lists two neighbours for each dimension, the lower one first.
  bool exists(int neighbor) const {
    int lower = 0;
    int upper = 0;
    if (topology_ == MPI_CART) PMPI_Cart_shift(comm_, neighbor / 2, 1, &lower, &upper);
    return (neighbor % 2 == 0 ? lower : upper) != MPI_PROC_NULL;
  }

 private:
  MPI_Comm comm_;
  int topology_ = MPI_UNDEFINED;
  int sources_ = 0;
  int destinations_ = 0;
};

inline std::int64_t bytes_to_neighbors(const CallArguments& call, MPI_Comm comm, int rank) {
  const Neighbors neighbors{comm, rank};
  std::int64_t sum = 0;
  for (int neighbor = 0; neighbor < neighbors.count(Direction::send); ++neighbor) {
    if (neighbors.exists(neighbor)) sum += block_bytes(call, neighbor);
  }
  return sum;
}

inline constexpr std::int64_t unknown_bytes = -1;

// Returns the size of this rank's own part of the data. It is unknown on an intercommunicator,
// whose two groups give the arguments other meanings.
[[gnu::noinline]] inline std::int64_t collective_bytes(CallArguments call) {
  if (!call.has(Arg::count) && !call.has(Arg::counts)) return 0;
  MPI_Comm comm = call.comm();
  int is_inter = 0;
  PMPI_Comm_test_inter(comm, &is_inter);
  if (is_inter != 0) return unknown_bytes;
  int rank = 0;
  PMPI_Comm_rank(comm, &rank);
  if (call.plan().action == Action::to_neighbors) return bytes_to_neighbors(call, comm, rank);
  if (call.plan().action == Action::all_to_all) {
    int size = 1;
    PMPI_Comm_size(comm, &size);
    if (!call.has(Arg::counts)) return size * block_bytes(call);
    std::int64_t sum = 0;
    for (int partner = 0; partner < size; ++partner) sum += block_bytes(call, partner);
    return sum;
  }
  if (!call.has(Arg::root_type) || call.integer(Arg::root) != rank) return block_bytes(call, rank);
  return bytes_of(call.has(Arg::root_counts) ? call.count_at(Arg::root_counts, rank)
                                             : call.count(Arg::root_count),
                  call.type(Arg::root_type));
}

}  // namespace ranklap::detail
