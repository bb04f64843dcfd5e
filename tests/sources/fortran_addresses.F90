! Calls whose symbol depends on the type of an argument: a C_PTR in `use mpi`, and a large count in
! mpi_f08.
program fortran_addresses
  use iso_c_binding
#ifdef LARGE_COUNTS
  use mpi_f08
  implicit none
  type(MPI_Win) :: window
  integer(MPI_ADDRESS_KIND) :: unit = 1
  integer(MPI_COUNT_KIND) :: count = 5
#else
  use mpi
  implicit none
  integer :: window, unit = 1, count = 5
#endif
  type(c_ptr) :: base
  integer :: error, numbers(5) = 0

  call MPI_Init(error)
  call MPI_Win_allocate_shared(8_MPI_ADDRESS_KIND, unit, MPI_INFO_NULL, MPI_COMM_WORLD, base, &
    window, error)
  call MPI_Win_free(window, error)
  call MPI_Bcast(numbers, count, MPI_INTEGER, 0, MPI_COMM_WORLD, error)
  call MPI_Finalize(error)
end program fortran_addresses
