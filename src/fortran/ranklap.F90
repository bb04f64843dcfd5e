! This is ranklap's Fortran 2008 interface: regions, iterations, metadata, managers and communicator
! binding. Each procedure does what its namesake in the C++ headers does. Trailing blanks in strings
! are ignored. RANKLAP_NO_MPI leaves out the procedures that take a communicator.
module ranklap
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: int32, int64, real32, real64
  implicit none
  private

  public :: ranklap_begin_region, ranklap_end_region
  public :: ranklap_begin_iteration, ranklap_end_iteration, ranklap_add_count
  public :: ranklap_metadata, ranklap_channel_manager, ranklap_environment

  ! This is a handle, so its copies are the same manager. An unassigned one does nothing.
  type :: ranklap_channel_manager
    private
    type(c_ptr) :: handle = c_null_ptr
  contains
    procedure :: add => manager_add
    procedure :: start => manager_start
    procedure :: stop => manager_stop
    procedure :: flush => manager_flush
    procedure :: empty => manager_empty
    procedure :: delete => manager_delete
#ifndef RANKLAP_NO_MPI
    procedure :: collective_flush => manager_collective_flush
#endif
  end type ranklap_channel_manager

  interface ranklap_channel_manager
    module procedure new_manager
  end interface ranklap_channel_manager

  interface ranklap_begin_iteration
    module procedure begin_iteration_32, begin_iteration_64
  end interface ranklap_begin_iteration

  interface ranklap_add_count
    module procedure count_int32, count_int64, count_real32, count_real64
  end interface ranklap_add_count

  interface ranklap_metadata
    module procedure metadata_text, metadata_logical, metadata_int32, metadata_int64
    module procedure metadata_real32, metadata_real64
  end interface ranklap_metadata

  ! Each interface is written out. With an abstract one, gfortran 12 would pass a `value` argument
  ! as such in only one of a procedure's calls, and as an address in the others.
  interface
    subroutine c_begin(name, size) bind(c, name="ranklap_detail_begin_sized")
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(c_size_t), value :: size
    end subroutine c_begin

    subroutine c_end(name, size) bind(c, name="ranklap_detail_end_sized")
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(c_size_t), value :: size
    end subroutine c_end

    subroutine c_start(manager) bind(c, name="ranklap_channel_manager_start")
      import
      type(c_ptr), value :: manager
    end subroutine c_start

    subroutine c_stop(manager) bind(c, name="ranklap_channel_manager_stop")
      import
      type(c_ptr), value :: manager
    end subroutine c_stop

    subroutine c_flush(manager) bind(c, name="ranklap_channel_manager_flush")
      import
      type(c_ptr), value :: manager
    end subroutine c_flush

    subroutine c_delete(manager) bind(c, name="ranklap_channel_manager_delete")
      import
      type(c_ptr), value :: manager
    end subroutine c_delete

    subroutine c_begin_iteration(name, size, index) &
      bind(c, name="ranklap_detail_begin_iteration_sized")
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(c_size_t), value :: size
      integer(c_int64_t), value :: index
    end subroutine c_begin_iteration

    subroutine c_add_count(name, size, amount) bind(c, name="ranklap_detail_add_count_sized")
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(c_size_t), value :: size
      real(c_double), value :: amount
    end subroutine c_add_count

    subroutine c_metadata(key, text) bind(c, name="ranklap_metadata")
      import
      character(kind=c_char), intent(in) :: key(*), text(*)
    end subroutine c_metadata

    subroutine c_metadata_int(key, number) bind(c, name="ranklap_metadata_int")
      import
      character(kind=c_char), intent(in) :: key(*)
      integer(c_int64_t), value :: number
    end subroutine c_metadata_int

    subroutine c_metadata_float(key, number) bind(c, name="ranklap_detail_metadata_float")
      import
      character(kind=c_char), intent(in) :: key(*)
      real(c_float), value :: number
    end subroutine c_metadata_float

    subroutine c_metadata_double(key, number) bind(c, name="ranklap_metadata_double")
      import
      character(kind=c_char), intent(in) :: key(*)
      real(c_double), value :: number
    end subroutine c_metadata_double

    type(c_ptr) function c_new(name) bind(c, name="ranklap_channel_manager_new")
      import
      character(kind=c_char), intent(in) :: name(*)
    end function c_new

    type(c_ptr) function c_environment() bind(c, name="ranklap_environment")
      import
    end function c_environment

    logical(c_bool) function c_add(manager, config, message) &
      bind(c, name="ranklap_channel_manager_add")
      import
      type(c_ptr), value :: manager
      character(kind=c_char), intent(in) :: config(*)
      type(c_ptr), value :: message
    end function c_add

    logical(c_bool) function c_empty(manager) bind(c, name="ranklap_channel_manager_empty")
      import
      type(c_ptr), value :: manager
    end function c_empty

    integer(c_size_t) function c_strlen(text) bind(c, name="strlen")
      import
      type(c_ptr), value :: text
    end function c_strlen
  end interface

#ifndef RANKLAP_NO_MPI
  public :: ranklap_bind_communicator, ranklap_mpi_channel_manager

  ! The MPI standard fixes this definition, and Fortran treats equal bind(c) types as one type. So
  ! this is the type of mpi_f08, and the module need not use an MPI module.
  type, bind(c) :: MPI_Comm
    integer(c_int) :: MPI_VAL
  end type MPI_Comm

  interface ranklap_bind_communicator
    module procedure bind_32, bind_64, bind_f08
  end interface ranklap_bind_communicator

  interface ranklap_mpi_channel_manager
    module procedure new_mpi_manager_32, new_mpi_manager_64, new_mpi_manager_f08
  end interface ranklap_mpi_channel_manager

  interface
    type(c_ptr) function c_bind(comm, name) bind(c, name="ranklap_detail_bind_fortran")
      import
      integer(c_int64_t), value :: comm
      character(kind=c_char), intent(in) :: name(*)
    end function c_bind

    type(c_ptr) function c_mpi_new(comm, name) bind(c, name="ranklap_detail_mpi_manager_fortran")
      import
      integer(c_int64_t), value :: comm
      character(kind=c_char), intent(in) :: name(*)
    end function c_mpi_new

    subroutine c_collect(manager) bind(c, name="ranklap_channel_manager_collective_flush")
      import
      type(c_ptr), value :: manager
    end subroutine c_collect
  end interface
#endif

contains

  ! The length is not deferred, since gfortran keeps a deferred length where threads would share it.
  function c_text(text) result(terminated)
    character(*), intent(in) :: text
    character(len_trim(text) + 1) :: terminated
    terminated = trim(text)//c_null_char
  end function c_text

  subroutine set_c_name(c_name, name)
    character(:), allocatable, intent(out) :: c_name
    character(*), intent(in), optional :: name
    c_name = c_null_char
    if (present(name)) c_name = c_text(name)
  end subroutine set_c_name

  subroutine ranklap_begin_region(name)
    character(*), intent(in) :: name
    call c_begin(name, len(name, c_size_t))
  end subroutine ranklap_begin_region

  subroutine ranklap_end_region(name)
    character(*), intent(in) :: name
    call c_end(name, len(name, c_size_t))
  end subroutine ranklap_end_region

  subroutine begin_iteration_32(name, index)
    character(*), intent(in) :: name
    integer(int32), intent(in) :: index
    call begin_iteration_64(name, int(index, int64))
  end subroutine begin_iteration_32

  subroutine begin_iteration_64(name, index)
    character(*), intent(in) :: name
    integer(int64), intent(in) :: index
    call c_begin_iteration(name, len(name, c_size_t), index)
  end subroutine begin_iteration_64

  subroutine ranklap_end_iteration(name)
    character(*), intent(in) :: name
    call ranklap_end_region(name)
  end subroutine ranklap_end_iteration

  subroutine count_int32(name, amount)
    character(*), intent(in) :: name
    integer(int32), intent(in) :: amount
    call c_add_count(name, len(name, c_size_t), real(amount, c_double))
  end subroutine count_int32

  subroutine count_int64(name, amount)
    character(*), intent(in) :: name
    integer(int64), intent(in) :: amount
    integer(int64) :: cut
    ! It loses the bits that a double cannot hold, since rounding it would raise a flag.
    cut = iand(amount, merge(-1_int64, -2048_int64, ishft(amount, -53) == 0))
    call c_add_count(name, len(name, c_size_t), real(cut, c_double))
  end subroutine count_int64

  subroutine count_real32(name, amount)
    character(*), intent(in) :: name
    real(real32), intent(in) :: amount
    call c_add_count(name, len(name, c_size_t), real(amount, c_double))
  end subroutine count_real32

  subroutine count_real64(name, amount)
    character(*), intent(in) :: name
    real(real64), intent(in) :: amount
    call c_add_count(name, len(name, c_size_t), real(amount, c_double))
  end subroutine count_real64

  subroutine metadata_text(key, value)
    character(*), intent(in) :: key, value
    call c_metadata(c_text(key), c_text(value))
  end subroutine metadata_text

  subroutine metadata_logical(key, value)
    character(*), intent(in) :: key
    logical, intent(in) :: value
    call metadata_text(key, merge("true ", "false", value))
  end subroutine metadata_logical

  subroutine metadata_int32(key, value)
    character(*), intent(in) :: key
    integer(int32), intent(in) :: value
    call metadata_int64(key, int(value, int64))
  end subroutine metadata_int32

  subroutine metadata_int64(key, value)
    character(*), intent(in) :: key
    integer(int64), intent(in) :: value
    call c_metadata_int(c_text(key), value)
  end subroutine metadata_int64

  subroutine metadata_real32(key, value)
    character(*), intent(in) :: key
    real(real32), intent(in) :: value
    call c_metadata_float(c_text(key), value)
  end subroutine metadata_real32

  subroutine metadata_real64(key, value)
    character(*), intent(in) :: key
    real(real64), intent(in) :: value
    call c_metadata_double(c_text(key), value)
  end subroutine metadata_real64

  ! The name labels the reports; by default it is the program's.
  type(ranklap_channel_manager) function new_manager(name) result(manager)
    character(*), intent(in), optional :: name
    character(:), allocatable :: c_name
    call set_c_name(c_name, name)
    manager%handle = c_new(c_name)
  end function new_manager

  ! Returns the manager of the channels in RANKLAP_CONFIG, which may be empty. It is started
  ! already.
  type(ranklap_channel_manager) function ranklap_environment() result(manager)
    manager%handle = c_environment()
  end function ranklap_environment

  ! The valid part of `config` runs either way. Without `message`, mistakes go to stderr.
  subroutine manager_add(self, config, ok, message)
    class(ranklap_channel_manager), intent(in) :: self
    character(*), intent(in) :: config
    logical, intent(out), optional :: ok
    character(:), allocatable, intent(out), optional :: message
    type(c_ptr), target :: text
    character(kind=c_char), pointer :: characters(:)
    logical(c_bool) :: valid

    if (present(message)) then
      valid = c_add(self%handle, c_text(config), c_loc(text))
      call c_f_pointer(text, characters, [c_strlen(text)])
      allocate (character(max(size(characters) - 1, 0)) :: message) ! less the last line's end
      message(:) = transfer(characters, message)
    else
      valid = c_add(self%handle, c_text(config), c_null_ptr)
    end if
    if (present(ok)) ok = valid
  end subroutine manager_add

  subroutine manager_start(self)
    class(ranklap_channel_manager), intent(in) :: self
    call c_start(self%handle)
  end subroutine manager_start

  subroutine manager_stop(self)
    class(ranklap_channel_manager), intent(in) :: self
    call c_stop(self%handle)
  end subroutine manager_stop

  ! Writes this rank's own output, with no communication.
  subroutine manager_flush(self)
    class(ranklap_channel_manager), intent(in) :: self
    call c_flush(self%handle)
  end subroutine manager_flush

  logical function manager_empty(self)
    class(ranklap_channel_manager), intent(in) :: self
    manager_empty = c_empty(self%handle)
  end function manager_empty

  ! A manager that was started and never flushed writes this rank's own output, here or at exit.
  subroutine manager_delete(self)
    class(ranklap_channel_manager), intent(inout) :: self
    call c_delete(self%handle)
    self%handle = c_null_ptr
  end subroutine manager_delete

#ifndef RANKLAP_NO_MPI
  ! This is collective on `comm`. The channels of RANKLAP_CONFIG then write one report for it,
  ! inside MPI_Finalize. `manager` can flush them earlier.
  subroutine bind_64(comm, name, manager)
    integer(int64), intent(in) :: comm
    character(*), intent(in), optional :: name
    type(ranklap_channel_manager), intent(out), optional :: manager
    type(c_ptr) :: handle
    character(:), allocatable :: c_name
    call set_c_name(c_name, name)
    handle = c_bind(comm, c_name)
    if (present(manager)) manager%handle = handle
  end subroutine bind_64

  subroutine bind_32(comm, name, manager)
    integer(int32), intent(in) :: comm
    character(*), intent(in), optional :: name
    type(ranklap_channel_manager), intent(out), optional :: manager
    call bind_64(int(comm, int64), name, manager)
  end subroutine bind_32

  subroutine bind_f08(comm, name, manager)
    type(MPI_Comm), intent(in) :: comm
    character(*), intent(in), optional :: name
    type(ranklap_channel_manager), intent(out), optional :: manager
    call bind_64(int(comm%MPI_VAL, int64), name, manager)
  end subroutine bind_f08

  ! Makes a manager that reports for `comm`. This is collective on `comm`.
  type(ranklap_channel_manager) function new_mpi_manager_64(comm, name) result(manager)
    integer(int64), intent(in) :: comm
    character(*), intent(in), optional :: name
    character(:), allocatable :: c_name
    call set_c_name(c_name, name)
    manager%handle = c_mpi_new(comm, c_name)
  end function new_mpi_manager_64

  type(ranklap_channel_manager) function new_mpi_manager_32(comm, name) result(manager)
    integer(int32), intent(in) :: comm
    character(*), intent(in), optional :: name
    manager = new_mpi_manager_64(int(comm, int64), name)
  end function new_mpi_manager_32

  type(ranklap_channel_manager) function new_mpi_manager_f08(comm, name) result(manager)
    type(MPI_Comm), intent(in) :: comm
    character(*), intent(in), optional :: name
    manager = new_mpi_manager_64(int(comm%MPI_VAL, int64), name)
  end function new_mpi_manager_f08

  ! Writes one report for the manager's communicator, within flush.timeout.
  subroutine manager_collective_flush(self)
    class(ranklap_channel_manager), intent(in) :: self
    call c_collect(self%handle)
  end subroutine manager_collective_flush
#endif

end module ranklap
