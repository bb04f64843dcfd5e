! Three threads count 30 cells in a region, and 3 rows outside their own regions.
program team_in_fortran
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use ranklap
  implicit none
  character(32), parameter :: padded = "cells"

  call ranklap_begin_region("solve")
  !$omp parallel num_threads(3)
  call ranklap_add_count("rows", 1)
  call ranklap_begin_region("sweep")
  call ranklap_add_count("cells", 1)
  call ranklap_add_count(padded, 2_int64)
  call ranklap_add_count("cells", 2.5)
  call ranklap_add_count("cells", 4.5_real64)
  call ranklap_end_region("sweep")
  !$omp end parallel
  call ranklap_end_region("solve")
end program team_in_fortran
