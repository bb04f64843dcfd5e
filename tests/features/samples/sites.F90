! Calls MPI from two lines, through mpif.h or through mpi_f08.
program sites
#ifdef F08
  use mpi_f08
  implicit none
#else
  implicit none
  include 'mpif.h'
#endif
  integer :: error, i

  call MPI_Init(error)
  call MPI_Barrier(MPI_COMM_WORLD, error) ! at: once
  do i = 1, 2
    call MPI_Barrier(MPI_COMM_WORLD, error) ! at: twice
  end do
  call MPI_Finalize(error)
end program sites
