! Spends its time below a procedure with a large automatic array.
module ocean
  implicit none
contains
  subroutine mix(column)
    real(8), intent(inout) :: column(:)
    real :: start, now
    integer :: i
    call cpu_time(start)
    do
      do i = 2, size(column)
        column(i) = 0.5d0*(column(i) + column(i - 1))
      end do
      call cpu_time(now)
      if (now - start > 0.1) exit
    end do
  end subroutine mix

  subroutine step(n)
    integer, intent(in) :: n
    real(8) :: column(n)
    column = 1
    call mix(column)
    print *, column(n)
  end subroutine step
end module ocean

program model
  use ocean
  call step(500000 + command_argument_count())
end program model
