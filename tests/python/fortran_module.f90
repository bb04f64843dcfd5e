! Python loads this, and is called back inside a region.
subroutine call_back(callback) bind(c)
  use ranklap
  implicit none
  interface
    subroutine callback() bind(c)
    end subroutine callback
  end interface

  call ranklap_begin_region("Fortran")
  call callback()
  call ranklap_end_region("Fortran")
end subroutine call_back
