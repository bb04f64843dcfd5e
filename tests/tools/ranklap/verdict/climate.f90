! Writes a restart file through PnetCDF. With the argument "skip", rank 2 leaves out the write.
program climate
  use mpi
  use pnetcdf
  implicit none
  integer(MPI_OFFSET_KIND), parameter :: cells = 4000000
  integer :: rank, ranks, file, dimension, variable, error
  character(16) :: mistake

  call get_command_argument(1, mistake)
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  call check(nf90mpi_create(MPI_COMM_WORLD, 'restart.nc', NF90_CLOBBER, MPI_INFO_NULL, file))
  call check(nf90mpi_def_dim(file, 'cell', cells * ranks, dimension))
  call check(nf90mpi_def_var(file, 'temperature', NF90_DOUBLE, [dimension], variable))
  call check(nf90mpi_enddef(file))
  if (mistake /= 'skip' .or. rank /= 2) call write_restart()
  call check(nf90mpi_close(file))
  call MPI_Finalize(error)

contains

  subroutine write_restart()
    real(8), allocatable :: temperature(:)
    allocate (temperature(cells), source=288d0)
    call check(nf90mpi_put_var_all(file, variable, temperature, [rank * cells + 1], [cells]))
  end subroutine write_restart

  subroutine check(status)
    integer, intent(in) :: status
    if (status /= NF90_NOERR) error stop 'PnetCDF has failed'
  end subroutine check

end program climate
