! Rank 1 ends in the way that the argument names, while the others sleep.
program dying
  use mpi
  implicit none
  character(16) :: how
  integer :: error, rank, handler, levels(3)

  call get_command_argument(1, how)
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_get_errhandler(MPI_COMM_WORLD, handler, error)
  if (handler /= MPI_ERRORS_ARE_FATAL) error stop 'another handler'
  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler, error)
  call MPI_Barrier(MPI_COMM_WORLD, error)
  if (rank /= 1) call sleep(60)
  if (how == 'bounds') levels(rank + 3) = 1  ! bounds
  if (how == 'error-stop') error stop 'no water'  ! error-stop
  if (how == 'stop') stop  ! stop
  if (how == 'abort') call MPI_Abort(MPI_COMM_WORLD, 42, error)  ! abort
  if (how == 'rank') call MPI_Send(levels, 1, MPI_INTEGER, 99, 0, MPI_COMM_WORLD, error)  ! rank
  call MPI_Finalize(error)
end program dying
