! Jobs of three ranks that get stuck in calls whose handles or results the wrappers must convert.
program mistakes
#if defined(USE_MPI_F08)
  use mpi_f08
  implicit none
  type(MPI_Comm) :: made
  type(MPI_Group) :: group
  type(MPI_Message) :: message
#elif defined(USE_MPI)
  use mpi
  implicit none
  integer :: made, group, message
#else
  implicit none
  include 'mpif.h'
  integer :: made, group, message
#endif
  integer, parameter :: large = 2**18
  integer :: rank, tag, word, error
  integer, save :: field(large)
  character(len=16) :: name

  call get_command_argument(1, name)
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_group(MPI_COMM_WORLD, group, error)
  call MPI_Comm_create_group(MPI_COMM_WORLD, group, 5, made, error)
  call MPI_Comm_set_errhandler(made, MPI_ERRORS_RETURN, error)
  select case (name)
  case ('matched')
    do tag = 1, 2
      if (rank == 0) call MPI_Send(field, large, MPI_INTEGER, 1, tag, made, error)
      if (rank /= 1) cycle
      call MPI_Mprobe(0, tag, made, message, MPI_STATUS_IGNORE, error)
      if (tag == 1) call MPI_Mrecv(field, large, MPI_INTEGER, message, MPI_STATUS_IGNORE, error)
    end do
  case ('group')
    if (rank /= 2) call MPI_Comm_create_group(MPI_COMM_WORLD, group, 5, made, error)
  case ('error')
    call MPI_Allreduce(rank, word, 1, MPI_INTEGER, merge(MPI_OP_NULL, MPI_SUM, rank == 2), made, error)
  end select
  call MPI_Barrier(MPI_COMM_WORLD, error)
  call MPI_Finalize(error)
end program mistakes
