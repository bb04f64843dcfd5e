! Stops while it opens a pipe that nobody writes to. See native_stacks.c for the marks "at:".
module restart
  implicit none
contains
  subroutine read_restart(n)
    integer, intent(in) :: n
    real :: field(n)
    call read_field()  ! at: read_restart
    print *, sum(field)
  contains
    subroutine read_field()
      open (10, file="restart.fifo", action="read")  ! at: read_field
      read (10, *) field
    end subroutine read_field
  end subroutine read_restart
end module restart

program model
  use restart
  implicit none
  call read_restart(100 + command_argument_count())  ! at: model
  print *, "done"
end program model
