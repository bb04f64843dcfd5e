! The regions that languages.cpp times.
module languages
  use caliper_mod, only: cali_begin_region, cali_end_region
  use ranklap, only: ranklap_begin_region, ranklap_end_region
  implicit none

  character(256) :: padded = "apply_stencil"

contains

  subroutine literal_pair() bind(c)
    call ranklap_begin_region("apply_stencil")
    call ranklap_end_region("apply_stencil")
  end subroutine literal_pair

  subroutine padded_pair() bind(c)
    call ranklap_begin_region(padded)
    call ranklap_end_region(padded)
  end subroutine padded_pair

  subroutine caliper_pair() bind(c)
    call cali_begin_region("apply_stencil")
    call cali_end_region("apply_stencil")
  end subroutine caliper_pair

end module languages
