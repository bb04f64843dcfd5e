! MPI calls with known counts and sizes, through the binding that the compiler is told to use.
program fortran_calls
#if defined(USE_MPI_F08)
  use mpi_f08
#elif defined(USE_MPI)
  use mpi
#endif
  implicit none
#if defined(USE_MPI_F08)
  type(MPI_Request) :: requests(2)
  type(MPI_Status) :: status
  type(MPI_File) :: file
#else
#if !defined(USE_MPI)
  include 'mpif.h'
#endif
  integer :: requests(2), status(MPI_STATUS_SIZE), file
#endif
  integer :: error, rank, ranks, next, previous, index
  integer, asynchronous :: incoming(100), outgoing(100)

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  next = mod(rank + 1, ranks)
  previous = mod(rank + ranks - 1, ranks)
  outgoing = rank + 1

  call MPI_Irecv(incoming, 100, MPI_INTEGER, previous, 1, MPI_COMM_WORLD, requests(1), error)
  call MPI_Isend(outgoing, 2, MPI_INTEGER, next, 1, MPI_COMM_WORLD, requests(2), error)
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)

  call MPI_Irecv(incoming, 100, MPI_INTEGER, previous, 2, MPI_COMM_WORLD, requests(2), error)
  call MPI_Send(outgoing, 3, MPI_INTEGER, next, 2, MPI_COMM_WORLD, error)
  call MPI_Waitany(2, requests, index, status, error)

  call MPI_Isend(outgoing, 4, MPI_INTEGER, next, 3, MPI_COMM_WORLD, requests(1), error)
  call MPI_Recv(incoming, 100, MPI_INTEGER, previous, 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
  call MPI_Wait(requests(1), MPI_STATUS_IGNORE, error)

  call MPI_Bcast(incoming, 5, MPI_INTEGER, 0, MPI_COMM_WORLD, error)
  call MPI_Allreduce(MPI_IN_PLACE, outgoing, 6, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)

  ! This send fails, since there is no such rank.
  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN, error)
#if defined(USE_MPI_F08)
  call MPI_Ssend(outgoing, 7, MPI_INTEGER, ranks, 4, MPI_COMM_WORLD)
  call MPI_Barrier(MPI_COMM_WORLD)
#else
  call MPI_Ssend(outgoing, 7, MPI_INTEGER, ranks, 4, MPI_COMM_WORLD, error)
  call MPI_Barrier(MPI_COMM_WORLD, error)
#endif

  call MPI_Pcontrol(0)
  call MPI_Barrier(MPI_COMM_WORLD, error)
  call MPI_Pcontrol(1)

  ! A string's length is an argument that only the compiler sees.
  call MPI_File_open(MPI_COMM_WORLD, 'from-fortran', MPI_MODE_CREATE + MPI_MODE_RDWR, &
    MPI_INFO_NULL, file, error)
  call MPI_File_close(file, error)

  if (rank == 0) print '(a, i0)', 'sum ', outgoing(1)
  call MPI_Finalize(error)
end program fortran_calls
