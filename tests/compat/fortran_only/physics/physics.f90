subroutine physics()
  use caliper_mod, only: cali_begin_region, cali_end_region
  implicit none

  call cali_begin_region("physics")
  call cali_end_region("physics")
end subroutine physics
