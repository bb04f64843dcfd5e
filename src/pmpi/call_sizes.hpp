// Computes how many bytes a call moves. It runs only after the call has succeeded, and reads only
// arguments that are significant on this rank, since the others may hold anything. MPI_IN_PLACE
// makes MPI ignore the send arguments, so the receive arguments are read wherever they give the
// same size.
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
inline std::optional<std::int64_t> bytes_received(MPI_Status status) {
  int cancelled = 0;
  PMPI_Test_cancelled(&status, &cancelled);
  if (cancelled != 0 || status.MPI_SOURCE < 0) return std::nullopt;
  MPI_Count bytes = 0;
  PMPI_Get_elements_x(&status, MPI_BYTE, &bytes);
  return std::max<MPI_Count>(bytes, 0);
}

class CollectiveSize {
 public:
  CollectiveSize(const CallArguments& arguments, Role role) : arguments_(arguments), role_(role) {}

  // Returns the size of this rank's own part of the data. Returns nothing for an intercommunicator,
  // whose two groups give the arguments other meanings.
  std::optional<std::int64_t> bytes() const {
    if (role_ == Role::barrier) return 0;
    if (role_ == Role::neighbor_gather) return block(1, 2);
    MPI_Comm comm = arguments_.comm(comm_position());
    int is_inter = 0;
    PMPI_Comm_test_inter(comm, &is_inter);
    if (is_inter != 0) return std::nullopt;
    int rank = 0;
    int size = 1;
    PMPI_Comm_rank(comm, &rank);
    PMPI_Comm_size(comm, &size);
    return role_ >= Role::neighbor_all ? to_neighbors(comm, rank) : own_part(rank, size);
  }

 private:
  std::size_t comm_position() const {
    switch (role_) {
      case Role::broadcast:
        return 4;
      case Role::reduce_all:
      case Role::reduce_scatter:
        return 5;
      case Role::reduce:
      case Role::gather_all:
      case Role::all_to_all:
      case Role::neighbor_all:
        return 6;
      case Role::gather:
      case Role::scatter:
      case Role::gather_all_v:
        return 7;
      default:
        return 8;
    }
  }

  std::int64_t own_part(int rank, int size) const {
    const auto is_root = [&] { return arguments_.integer(comm_position() - 1) == rank; };
    switch (role_) {
      case Role::broadcast:
        return block(1, 2);
      case Role::reduce:
      case Role::reduce_all:
        return block(2, 3);
      case Role::reduce_scatter:
        return block_of(rank, 2, 3);
      case Role::gather:
        return is_root() ? block(4, 5) : block(1, 2);
      case Role::gather_v:
        return is_root() ? block_of(rank, 4, 6) : block(1, 2);
      case Role::scatter:
        return is_root() ? block(1, 2) : block(4, 5);
      case Role::scatter_v:
        return is_root() ? block_of(rank, 1, 3) : block(5, 6);
      case Role::gather_all:
        return block(4, 5);
      case Role::gather_all_v:
        return block_of(rank, 4, 6);
      case Role::all_to_all:
        return size * block(4, 5);
      default:  // all_to_all_v and all_to_all_w
        return all_blocks(size, 5, 7);
    }
  }

  std::int64_t block(std::size_t count, std::size_t type) const {
    return bytes_of(arguments_.count(count), arguments_.type(type));
  }

  std::int64_t block_of(int rank, std::size_t counts, std::size_t types) const {
    const bool type_each = role_ == Role::all_to_all_w || role_ == Role::neighbor_all_w;
    return bytes_of(arguments_.count_at(counts, rank),
                    type_each ? arguments_.type_at(types, rank) : arguments_.type(types));
  }

  std::int64_t all_blocks(int partners, std::size_t counts, std::size_t types) const {
    std::int64_t sum = 0;
    for (int partner = 0; partner < partners; ++partner) sum += block_of(partner, counts, types);
    return sum;
  }

  std::int64_t to_neighbors(MPI_Comm comm, int rank) const {
    int topology = MPI_UNDEFINED;
    PMPI_Topo_test(comm, &topology);
    const int count = neighbors(comm, topology, rank);
    std::int64_t sum = 0;
    for (int neighbor = 0; neighbor < count; ++neighbor) {
      if (topology == MPI_CART && is_outside_grid(comm, neighbor)) continue;
      sum += role_ == Role::neighbor_all ? block(1, 2) : block_of(neighbor, 1, 3);
    }
    return sum;
  }

  static int neighbors(MPI_Comm comm, int topology, int rank) {
    int count = 0;
    if (topology == MPI_CART) {
      PMPI_Cartdim_get(comm, &count);
      return 2 * count;
    }
    if (topology == MPI_GRAPH) {
      PMPI_Graph_neighbors_count(comm, rank, &count);
    } else {
      int sources = 0;
      int weighted = 0;
      PMPI_Dist_graph_neighbors_count(comm, &sources, &count, &weighted);
    }
    return count;
  }

  // A Cartesian communicator lists two neighbours for each dimension, the lower one first.
  static bool is_outside_grid(MPI_Comm grid, int neighbor) {
    int lower = MPI_PROC_NULL;
    int upper = MPI_PROC_NULL;
    PMPI_Cart_shift(grid, neighbor / 2, 1, &lower, &upper);
    return (neighbor % 2 == 0 ? lower : upper) == MPI_PROC_NULL;
  }

  const CallArguments& arguments_;
  Role role_;
};

}  // namespace ranklap::detail
