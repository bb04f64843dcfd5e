! Ranks 1 and 3 exchange some messages on a communicator of their own, and then wait for each other.
program cycle
#if defined(USE_MPI_F08)
  use mpi_f08
  implicit none
  type(MPI_Comm) :: pair
  type(MPI_Request) :: requests(2)
#elif defined(USE_MPI)
  use mpi
  implicit none
  integer :: pair, requests(2)
#else
  implicit none
  include 'mpif.h'
  integer :: pair, requests(2)
#endif
  integer :: rank, peer, word, which, step, error

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_split(MPI_COMM_WORLD, mod(rank, 2), rank, pair, error)
  peer = 1 - rank / 2
  do step = 1, 3
    call MPI_Isend(rank, 1, MPI_INTEGER, peer, step, pair, requests(1), error)
    call MPI_Irecv(word, 1, MPI_INTEGER, MPI_ANY_SOURCE, step, pair, requests(2), error)
    call MPI_Waitany(2, requests, which, MPI_STATUS_IGNORE, error)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
  end do
  if (mod(rank, 2) == 1) call MPI_Recv(word, 1, MPI_INTEGER, peer, 7, pair, MPI_STATUS_IGNORE, error)
  call MPI_Barrier(MPI_COMM_WORLD, error)
  call MPI_Finalize(error)
end program cycle
