// A Communicator carries an MPI_Comm into the compiled library. It has the same type under every
// MPI, so a program still links if its MPI is not the library's.
#pragma once

#include <mpi.h>

#include <cstdint>

namespace cali {  // NOLINT(modernize-concat-nested-namespaces): Caliper's users may have C++11
namespace detail {

struct Communicator {
  explicit Communicator(MPI_Comm comm) noexcept
      : handle(std::uintptr_t(comm)), is_null(comm == MPI_COMM_NULL) {}

  std::uintptr_t handle;
  bool is_null;
};

}  // namespace detail
}  // namespace cali
