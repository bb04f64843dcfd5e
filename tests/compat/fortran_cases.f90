! Uses the module ranklap. usage: fortran_cases CASE [CONFIG]
module cases
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use ranklap
  implicit none

  interface
    subroutine in_cxx(in_fortran) bind(c)
      import
      type(c_funptr), value :: in_fortran
    end subroutine in_cxx
  end interface

contains

  subroutine work(name)
    character(*), intent(in) :: name
    call ranklap_begin_region(name)
    call ranklap_end_region(name)
  end subroutine work

  subroutine innermost() bind(c)
    call work("Fortran again")
  end subroutine innermost

  subroutine annotations()
    character(300) :: padded
    integer :: i

    padded = "two words"
    call ranklap_begin_region(padded)
    call in_cxx(c_funloc(innermost))
    do i = 1, len(padded) - 3
      padded = "pad"
      call work(padded(:i + 2))
    end do
    call work("pad"//c_null_char)
    call work("   ")
    call ranklap_begin_iteration("step", 1)
    call ranklap_end_iteration("step")
    call ranklap_begin_iteration("step  ", 2_int64)
    call ranklap_end_iteration("step")
    call ranklap_end_region("two words")

    call ranklap_metadata("text  ", padded)
    call ranklap_metadata("small", -3)
    call ranklap_metadata("large", 2_int64**40)
    call ranklap_metadata("single", 0.1)
    call ranklap_metadata("double", 0.1_real64)
    call ranklap_metadata("truth", .true.)
  end subroutine annotations

  subroutine manager(config)
    character(*), intent(in) :: config
    type(ranklap_channel_manager) :: channels, never_made
    character(:), allocatable :: message
    logical :: ok

    call never_made%start()
    channels = ranklap_environment()
    print "(3l2)", never_made%empty(), channels%empty()
    channels = ranklap_channel_manager("mine   ")
    call channels%add(config, ok, message)
    print "(2l2, 3a)", ok, channels%empty(), " [", message, "]"
    call work("before")
    call channels%start()
    call work("during")
    call channels%stop()
    call work("after")
    call channels%flush()
    call channels%delete()
    call channels%delete()
  end subroutine manager

  subroutine with_mpi(config)
    use mpi
    character(*), intent(in) :: config
    type(ranklap_channel_manager) :: channels
    integer :: rank, half, error

    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call MPI_Comm_split(MPI_COMM_WORLD, mod(rank, 2), rank, half, error)
    call ranklap_bind_communicator(half, merge("even", "odd ", mod(rank, 2) == 0))
    channels = ranklap_mpi_channel_manager(MPI_COMM_WORLD)
    call channels%add(config)
    call channels%start()
    call ranklap_begin_region("work")
    call MPI_Barrier(half, error)
    call ranklap_end_region("work")
    call channels%collective_flush()
    call MPI_Finalize(error)
  end subroutine with_mpi

  subroutine with_mpi_f08(config)
    use mpi_f08
    character(*), intent(in) :: config
    type(ranklap_channel_manager) :: channels, bound
    type(MPI_Comm) :: half
    integer :: rank

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_split(MPI_COMM_WORLD, mod(rank, 2), rank, half)
    call ranklap_bind_communicator(MPI_COMM_NULL)
    call ranklap_bind_communicator(half, merge("even", "odd ", mod(rank, 2) == 0), bound)
    channels = ranklap_mpi_channel_manager(MPI_COMM_WORLD)
    call channels%add(config)
    call channels%start()
    call ranklap_begin_region("work")
    call MPI_Barrier(half)
    call ranklap_end_region("work")
    call bound%collective_flush()
    call channels%collective_flush()
    call MPI_Finalize()
  end subroutine with_mpi_f08

  subroutine too_early()
    use mpi_f08
    call ranklap_bind_communicator(MPI_COMM_WORLD, "early")
    call work("work")
  end subroutine too_early

end module cases

program fortran_cases
  use cases
  implicit none
  character(256) :: name, config

  call get_command_argument(1, name)
  call get_command_argument(2, config)
  select case (name)
  case ("annotations")
    call annotations()
  case ("manager")
    call manager(config)
  case ("mpi")
    call with_mpi(config)
  case ("mpi_f08")
    call with_mpi_f08(config)
  case ("too_early")
    call too_early()
  case default
    error stop 2
  end select
end program fortran_cases
