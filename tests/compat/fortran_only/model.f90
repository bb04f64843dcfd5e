program model
  use mpi_f08
  use ranklap
  implicit none
  external :: physics

  call MPI_Init()
  call ranklap_begin_region("model")
  call physics()
  call MPI_Barrier(MPI_COMM_WORLD)
  call ranklap_end_region("model")
  call MPI_Finalize()
end program model
