! One job of three programs, in Fortran, C and C++. Each binds its own communicator, and so gets its
! own report. Every day the cloud rains and the glacier melts; the river carries both to the sea.
!
!   RANKLAP_CONFIG=runtime-report mpirun -n 2 ./river : -n 2 ./glacier : -n 1 ./cloud
program river
  use, intrinsic :: iso_fortran_env, only: real64
  use mpi_f08
  use ranklap
  implicit none

  integer, parameter :: river_color = 0, days = 10, reaches = 500
  type(MPI_Comm) :: comm
  integer :: rank, ranks, day
  real(real64) :: water(reaches), inflow, at_sea, sums(2), totals(2)

  call MPI_Init()
  call MPI_Comm_split(MPI_COMM_WORLD, river_color, 0, comm)
  call MPI_Comm_rank(comm, rank)
  call MPI_Comm_size(comm, ranks)
  call ranklap_bind_communicator(comm, "river")
  call ranklap_metadata("reaches", reaches)

  water = 0
  at_sea = 0
  do day = 1, days
    call ranklap_begin_iteration("day", day)

    call ranklap_begin_region("couple")
    call MPI_Allreduce(0.0_real64, inflow, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD)
    call ranklap_end_region("couple")

    water(1) = water(1) + inflow/ranks
    call flow()
    call ranklap_end_iteration("day")
  end do

  sums = [at_sea, sum(water)]
  call MPI_Reduce(sums, totals, 2, MPI_DOUBLE_PRECISION, MPI_SUM, 0, comm)
  if (rank == 0) print "(2(a, f0.1))", "water received: ", sum(totals), ", now at sea: ", totals(1)
  call MPI_Comm_free(comm)
  call MPI_Finalize()

contains

  ! In each step, half of a reach's water moves on to the next.
  subroutine flow()
    integer :: step

    call ranklap_begin_region("flow")
    do step = 1, 500
      at_sea = at_sea + water(reaches)/2
      water = (water + eoshift(water, -1))/2
      where (water < 1e-30_real64) water = 0
    end do
    call ranklap_end_region("flow")
  end subroutine flow

end program river
