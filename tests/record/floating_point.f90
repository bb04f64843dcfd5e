! The Fortran part of floating_point.cpp.
subroutine count_in_fortran(amount) bind(c)
  use, intrinsic :: iso_c_binding, only: c_int64_t
  use ranklap
  implicit none
  integer(c_int64_t), value :: amount
  call ranklap_add_count("wide", amount)
end subroutine count_in_fortran
