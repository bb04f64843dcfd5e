! Each rank has NaNs that no call moves, until rank 1 sends one to rank 0. With an argument, it
! only puts one into the last sum.
program nans
#if defined(USE_MPI_F08)
  use mpi_f08
#elif defined(USE_MPI)
  use mpi
#endif
  use, intrinsic :: ieee_arithmetic
  implicit none
#if defined(MPIF_H)
  include 'mpif.h'
#endif
#if defined(USE_MPI_F08)
  type(MPI_Request) :: requests(1)
#else
  integer :: requests(1)
#endif
  integer :: rank, error
  real, asynchronous :: own(4), halo(4)
  double precision :: grid(3, 4), sums(4)

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  grid = ieee_value(1d0, ieee_quiet_nan)
  grid(2, :) = 1
  halo = ieee_value(1.0, ieee_quiet_nan)
  own = [1.0, 2.0, halo(1), 4.0]
  call MPI_Sendrecv(grid(2, :), 4, MPI_DOUBLE_PRECISION, 1 - rank, 0, sums, 4, &
    MPI_DOUBLE_PRECISION, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
  call MPI_Bcast(grid(2, :), 4, MPI_DOUBLE_PRECISION, 0, MPI_COMM_WORLD, error)
  call MPI_Sendrecv(own, 2, MPI_REAL, 1 - rank, 0, halo, 4, MPI_REAL, 1 - rank, 0, &
    MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
  if (rank == 0) then
    call MPI_Irecv(halo, 4, MPI_REAL, 1, 0, MPI_COMM_WORLD, requests(1), error)
    call MPI_Waitall(1, requests, MPI_STATUSES_IGNORE, error)
  else
    own = [1.0, 2.0, 3.0, halo(4)]
    call MPI_Send(own(2:4:2), 2 - command_argument_count(), MPI_REAL, 0, 0, MPI_COMM_WORLD, error)
    sums(4) = grid(1, 1)
  end if
  call MPI_Allreduce(MPI_IN_PLACE, sums, 4, MPI_REAL8, MPI_SUM, MPI_COMM_WORLD, error)
  call MPI_Finalize(error)
end program nans
