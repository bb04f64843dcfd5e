// Adds bind_communicator and MpiChannelManager to <ranklap/ranklap.hpp>. They give one report for a
// communicator. ranklap communicates only on a private copy of the communicator it is given.
#pragma once

#include <mpi.h>

#include <ranklap/mpi/transport.hpp>
#include <ranklap/ranklap.hpp>

namespace ranklap {

class MpiChannelManager : public ChannelManager {
 public:
  // This is collective on `comm`. MPI_COMM_NULL gives a manager that does nothing.
  explicit MpiChannelManager(MPI_Comm comm, detail::OptionalName name = {}) noexcept
      : ChannelManager(detail::ManagerHandle{
            comm == MPI_COMM_NULL
                ? nullptr
                : detail::client::call(&Table::new_mpi_manager, &detail::mpi::table,
                                       detail::mpi::handle_of(comm),
                                       detail::to_text(name.text()))}) {}

  explicit MpiChannelManager(detail::ManagerHandle handle) noexcept : ChannelManager(handle) {}

  RANKLAP_DETAIL_TAGGED MpiChannelManager(MpiChannelManager&&) noexcept = default;
  RANKLAP_DETAIL_TAGGED MpiChannelManager& operator=(MpiChannelManager&&) noexcept = default;
  RANKLAP_DETAIL_TAGGED ~MpiChannelManager() = default;

  // Writes one report for the communicator, all of whose ranks should call this. Ranks that have
  // not called it within flush.timeout are named as missing, and the others return. It resets
  // nothing.
  RANKLAP_DETAIL_TAGGED void collective_flush() noexcept {
    call(&Table::flush_collectively, nullptr);
  }
};

// This is collective on `comm`. The channels of RANKLAP_CONFIG then write one report for it, inside
// MPI_Finalize. The report covers all that the process has recorded; the name only labels it.
// Binding a communicator again returns the same manager.
inline MpiChannelManager& bind_communicator(MPI_Comm comm,
                                            detail::OptionalName name = {}) noexcept {
  detail::Manager* manager = nullptr;
  if (comm != MPI_COMM_NULL) {
    manager = detail::client::call(&detail::RuntimeTable::bind_communicator, &detail::mpi::table,
                                   detail::mpi::handle_of(comm), detail::to_text(name.text()));
  }
  return detail::permanent_wrapper<MpiChannelManager>(manager);
}

}  // namespace ranklap
