// Gives Caliper's managers the program's MPI. libcaliper is compiled beforehand, and so may find
// itself in a program that has another MPI, or none.
#pragma once

#include <memory>
#include <string_view>

#include <ranklap/mpi/transport.hpp>
#include <ranklap/runtime/client/process.hpp>

namespace ranklap::detail {

// Returns why the functions of mpi::table cannot be called in this process, or null if they can.
#ifdef RANKLAP_DETAIL_LIBCALIPER
const char* why_mpi_does_not_fit();
#else
inline const char* why_mpi_does_not_fit() { return nullptr; }
#endif

struct CloseGroup {
  void operator()(FlushGroup* group) const { client::call(&RuntimeTable::close_group, group); }
};
using GroupPointer = std::unique_ptr<FlushGroup, CloseGroup>;

inline GroupPointer join_group(const GroupSetup& setup) {
  return GroupPointer{client::call(&RuntimeTable::open_group, &setup)};
}

inline GroupSetup mpi_setup(CommHandle comm, std::string_view caller) {
  return {to_text(caller), &mpi::table, comm, false, false, 0};
}

// This is collective on the program's communicator. Returns null if each rank must report alone.
inline GroupPointer join_group(CommHandle comm, std::string_view caller) {
  const char* obstacle = why_mpi_does_not_fit();
  if (obstacle == nullptr) return join_group(mpi_setup(comm, caller));
  client::warn_once(concat({caller, ": ", obstacle, ", so each rank reports alone."}));
  return nullptr;
}

}  // namespace ranklap::detail
