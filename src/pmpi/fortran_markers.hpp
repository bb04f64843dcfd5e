// Fortran's MPI_STATUS_IGNORE, MPI_IN_PLACE and their like are variables, which are known by their
// addresses. MPI keeps most of those addresses in variables of C's.
#pragma once

#include <array>

#include <ranklap/system/dynamic_linking.hpp>

namespace ranklap::detail {

// These are weak, since some MPIs lack them. A static MPI's cannot be looked up by name.
#define RANKLAP_DETAIL_WEAK [[gnu::weak, gnu::visibility("default")]] extern
RANKLAP_DETAIL_WEAK const void* linked_status_ignore __asm__("MPI_F_STATUS_IGNORE");
RANKLAP_DETAIL_WEAK const void* linked_statuses_ignore __asm__("MPI_F_STATUSES_IGNORE");
RANKLAP_DETAIL_WEAK void linked_set_markers() __asm__("mpirinitf_");

using Marker = const void* const*;

// A marker is null if this MPI lacks it.
[[gnu::noinline]] inline const std::array<Marker, 4>& fortran_status_markers() {
  static const std::array<Marker, 4> markers = {
      optional_symbol(&linked_status_ignore, "MPI_F_STATUS_IGNORE"),
      optional_symbol(&linked_statuses_ignore, "MPI_F_STATUSES_IGNORE"),
      static_cast<Marker>(global_symbol("MPI_F08_STATUS_IGNORE")),
      static_cast<Marker>(global_symbol("MPI_F08_STATUSES_IGNORE"))};
  return markers;
}

struct BufferMarker {
  bool is(const void* given) const {
    return given != nullptr &&
           (given == open_mpi || given == mpich_f08 || (mpich != nullptr && given == *mpich));
  }

  Marker open_mpi;
  Marker mpich_f08;
  Marker mpich;
};

#define RANKLAP_DETAIL_BUFFER_MARKER(lower, upper)                                    \
  RANKLAP_DETAIL_WEAK const void* linked_##lower __asm__("mpi_fortran_" #lower "_");  \
  RANKLAP_DETAIL_WEAK const void* linked_mpich_##lower __asm__("MPIR_F_MPI_" #upper); \
  inline const BufferMarker& fortran_##lower() {                                      \
    static const BufferMarker marker{                                                 \
        optional_symbol(&linked_##lower, "mpi_fortran_" #lower "_"),                  \
        static_cast<Marker>(global_symbol("MPIR_F08_MPI_" #upper)),                   \
        optional_symbol(&linked_mpich_##lower, "MPIR_F_MPI_" #upper)};                \
    return marker;                                                                    \
  }
RANKLAP_DETAIL_BUFFER_MARKER(in_place, IN_PLACE)
RANKLAP_DETAIL_BUFFER_MARKER(bottom, BOTTOM)

// MPICH sets its markers inside the first Fortran call, which is too late for that call's wrapper.
inline void set_fortran_markers() {
  const Marker marker = fortran_status_markers().front();
  if (marker == nullptr || *marker != nullptr) return;
  if (auto* set = optional_symbol(&linked_set_markers, "mpirinitf_")) set();
}

}  // namespace ranklap::detail
