! This is Caliper's Fortran interface, recorded by ranklap. Each procedure does what its namesake in
! <caliper/cali.h> or <caliper/cali-manager.h> does. Trailing blanks in strings are ignored.
! Arguments have Caliper's names, since programs may pass them by keyword.
module caliper_mod
  use, intrinsic :: iso_c_binding
  implicit none
  private

  public :: cali_init, cali_mpi_init, cali_flush, cali_config_preset, cali_config_set
  public :: cali_begin_region, cali_end_region, cali_begin_phase, cali_end_phase
  public :: cali_set_global_int_byname, cali_set_global_double_byname
  public :: cali_set_global_string_byname
  public :: cali_create_attribute, cali_find_attribute, cali_make_loop_iteration_attribute
  public :: cali_begin_int, cali_begin_string, cali_end
  public :: cali_begin_int_byname, cali_begin_string_byname, cali_end_byname
  public :: ScopeAnnotation_begin, ScopeAnnotation_end
  public :: Annotation_new, Annotation_new_with_properties, Annotation_delete
  public :: ConfigManager_new, ConfigManager_delete
  public :: BufferedRegionProfile_new, BufferedRegionProfile_delete

  integer, parameter, public :: cali_id_t = c_int64_t
  integer(c_int), parameter, public :: cali_type_int = 2, cali_type_string = 4
  integer(c_int), parameter, public :: cali_attr_default = 0, cali_attr_asvalue = 1
  integer(c_int), parameter, public :: cali_attr_nomerge = 2, cali_attr_scope_thread = 20
  integer(c_int), parameter, public :: cali_attr_skip_events = 64, cali_attr_hidden = 128
  integer(c_int), parameter, public :: cali_attr_nested = 256, cali_attr_global = 512
  integer(c_int), parameter, public :: cali_attr_unaligned = 1024, cali_attr_aggregatable = 2048
  integer(c_int), parameter, public :: cali_attr_scope_process = 12, cali_flush_clear_buffers = 1

  ! This type matches cali_ConfigManager and cali_SHROUD_capsule_data in C.
  type, bind(c) :: capsule
    type(c_ptr) :: address = c_null_ptr
    integer(c_int) :: unused = 0
  end type capsule

  ! This type matches cali_SHROUD_array in C.
  type, bind(c) :: owned_text
    type(capsule) :: memory
    type(c_ptr) :: text
    integer(c_size_t) :: length
  end type owned_text

  type, public :: ScopeAnnotation
    character(:), allocatable, private :: name
  contains
    procedure :: end => ScopeAnnotation_end
  end type ScopeAnnotation

  type, public :: Annotation
    integer(cali_id_t), private :: attribute = -1
  contains
    procedure :: begin_int => annotation_begin_int
    procedure :: begin_string => annotation_begin_string
    procedure :: set_int => annotation_set_int
    procedure :: set_string => annotation_set_string
    procedure :: end => annotation_end
    procedure :: delete => Annotation_delete
    generic :: begin => begin_int, begin_string
    generic :: set => set_int, set_string
  end type Annotation

  type, public :: ConfigManager
    type(capsule), private :: manager
  contains
    procedure :: set_default_parameter => manager_set_default
    procedure :: set_default_parameter_for_config => manager_set_default_for
    procedure :: add => manager_add
    procedure :: error => manager_error
    procedure :: error_msg => manager_error_msg
    procedure :: start => manager_start
    procedure :: stop => manager_stop
    procedure :: flush => manager_flush
    procedure :: associated => manager_associated
    procedure :: delete => ConfigManager_delete
  end type ConfigManager

  ! A cali::RegionProfile whose functions return the seconds that were last fetched.
  type, public :: BufferedRegionProfile
    type(c_ptr), private :: profile = c_null_ptr
    real(c_double), private :: totals(2) = 0
  contains
    procedure :: start => profile_start
    procedure :: stop => profile_stop
    procedure :: clear => profile_clear
    procedure :: fetch_exclusive_region_times => profile_fetch_exclusive
    procedure :: fetch_inclusive_region_times => profile_fetch_inclusive
    procedure :: region_time => profile_region_time
    procedure :: total_region_time => profile_total_region_time
    procedure :: total_profiling_time => profile_total_profiling_time
    procedure :: delete => BufferedRegionProfile_delete
  end type BufferedRegionProfile

  abstract interface
    subroutine takes_two_texts(key, val) bind(c)
      import
      character(kind=c_char), intent(in) :: key(*), val(*)
    end subroutine takes_two_texts

    integer(cali_id_t) function finds_attribute(name) bind(c)
      import
      character(kind=c_char), intent(in) :: name(*)
    end function finds_attribute

    subroutine takes_capsule(object) bind(c)
      import
      type(capsule) :: object
    end subroutine takes_capsule

    subroutine takes_profile(profile) bind(c)
      import
      type(c_ptr) :: profile
    end subroutine takes_profile
  end interface

  procedure(takes_two_texts), bind(c, name="cali_config_preset") :: c_config_preset
  procedure(takes_two_texts), bind(c, name="cali_config_set") :: c_config_set
  procedure(takes_two_texts), bind(c, name="cali_set_global_string_byname") :: c_global_string
  procedure(finds_attribute), bind(c, name="cali_find_attribute") :: c_find
  procedure(finds_attribute), bind(c, name="cali_make_loop_iteration_attribute") :: c_iterations
  procedure(takes_capsule), bind(c, name="cali_ConfigManager_delete") :: c_delete
  procedure(takes_capsule), bind(c, name="cali_ConfigManager_start") :: c_start
  procedure(takes_capsule), bind(c, name="cali_ConfigManager_stop") :: c_stop
  procedure(takes_capsule), bind(c, name="cali_ConfigManager_flush") :: c_flush
  procedure(takes_capsule), bind(c, name="cali_SHROUD_memory_destructor") :: c_release
  procedure(takes_profile), bind(c, name="ranklap_detail_cali_profile_new") :: c_profile_new
  procedure(takes_profile), bind(c, name="ranklap_detail_cali_profile_delete") :: c_profile_delete
  procedure(takes_profile), bind(c, name="ranklap_detail_cali_profile_start") :: c_profile_start
  procedure(takes_profile), bind(c, name="ranklap_detail_cali_profile_stop") :: c_profile_stop
  procedure(takes_profile), bind(c, name="ranklap_detail_cali_profile_clear") :: c_profile_clear

  ! An interface with a `value` argument is written out. If it were abstract, gfortran 12 would pass
  ! the value in only one of the procedure's calls, and an address in the others.
  interface
    subroutine cali_init() bind(c)
    end subroutine cali_init

    subroutine cali_mpi_init() bind(c)
    end subroutine cali_mpi_init

    subroutine cali_flush(flush_opts) bind(c)
      import
      integer(c_int), value :: flush_opts
    end subroutine cali_flush

    subroutine c_begin(name, size) bind(c, name="ranklap_detail_cali_begin_sized")
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(c_size_t), value :: size
    end subroutine c_begin

    subroutine c_begin_phase(name, size) bind(c, name="ranklap_detail_cali_begin_phase_sized")
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(c_size_t), value :: size
    end subroutine c_begin_phase

    subroutine c_end(name, size) bind(c, name="ranklap_detail_cali_end_sized")
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(c_size_t), value :: size
    end subroutine c_end

    subroutine cali_end(attr_id) bind(c)
      import
      integer(cali_id_t), value :: attr_id
    end subroutine cali_end

    subroutine cali_begin_int(attr_id, val) bind(c)
      import
      integer(cali_id_t), value :: attr_id
      integer(c_int), value :: val
    end subroutine cali_begin_int

    subroutine c_set_int(attr_id, val) bind(c, name="cali_set_int")
      import
      integer(cali_id_t), value :: attr_id
      integer(c_int), value :: val
    end subroutine c_set_int

    subroutine c_begin_string(attr_id, val) bind(c, name="cali_begin_string")
      import
      integer(cali_id_t), value :: attr_id
      character(kind=c_char), intent(in) :: val(*)
    end subroutine c_begin_string

    subroutine c_set_string(attr_id, val) bind(c, name="cali_set_string")
      import
      integer(cali_id_t), value :: attr_id
      character(kind=c_char), intent(in) :: val(*)
    end subroutine c_set_string

    integer(cali_id_t) function c_create(name, type, prop) bind(c, name="cali_create_attribute")
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), value :: type, prop
    end function c_create

    subroutine c_global_int(name, val) bind(c, name="cali_set_global_int_byname")
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), value :: val
    end subroutine c_global_int

    subroutine c_global_double(name, val) bind(c, name="cali_set_global_double_byname")
      import
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), value :: val
    end subroutine c_global_double

    type(c_ptr) function c_new(manager) bind(c, name="cali_ConfigManager_new")
      import
      type(capsule), intent(out) :: manager
    end function c_new

    subroutine c_set_default(manager, channel, key, val) &
      bind(c, name="cali_ConfigManager_set_default_parameter_for_config")
      import
      type(capsule), intent(in) :: manager
      character(kind=c_char), intent(in) :: channel(*), key(*), val(*)
    end subroutine c_set_default

    subroutine c_add(manager, config) bind(c, name="cali_ConfigManager_add")
      import
      type(capsule), intent(in) :: manager
      character(kind=c_char), intent(in) :: config(*)
    end subroutine c_add

    logical(c_bool) function c_error(manager) bind(c, name="cali_ConfigManager_error")
      import
      type(capsule), intent(in) :: manager
    end function c_error

    subroutine c_error_msg(manager, message) bind(c, name="cali_ConfigManager_error_msg_bufferify")
      import
      type(capsule), intent(in) :: manager
      type(owned_text), intent(out) :: message
    end subroutine c_error_msg

    subroutine c_profile_fetch(profile, region_type, is_inclusive, totals) &
      bind(c, name="ranklap_detail_cali_profile_fetch")
      import
      type(c_ptr), value :: profile
      character(kind=c_char), intent(in) :: region_type(*)
      logical(c_bool), value :: is_inclusive
      real(c_double), intent(inout) :: totals(2)
    end subroutine c_profile_fetch

    real(c_double) function c_profile_time(profile, region) &
      bind(c, name="ranklap_detail_cali_profile_time")
      import
      type(c_ptr), value :: profile
      character(kind=c_char), intent(in) :: region(*)
    end function c_profile_time
  end interface

contains

  function c_text(text) result(terminated)
    character(*), intent(in) :: text
    character(len_trim(text) + 1) :: terminated
    terminated = trim(text)//c_null_char
  end function c_text

  subroutine cali_config_preset(key, value)
    character(*), intent(in) :: key, value
    call c_config_preset(c_text(key), c_text(value))
  end subroutine cali_config_preset

  subroutine cali_config_set(key, value)
    character(*), intent(in) :: key, value
    call c_config_set(c_text(key), c_text(value))
  end subroutine cali_config_set

  subroutine cali_begin_region(name)
    character(*), intent(in) :: name
    call c_begin(name, len(name, c_size_t))
  end subroutine cali_begin_region

  subroutine cali_end_region(name)
    character(*), intent(in) :: name
    call c_end(name, len(name, c_size_t))
  end subroutine cali_end_region

  subroutine cali_begin_phase(name)
    character(*), intent(in) :: name
    call c_begin_phase(name, len(name, c_size_t))
  end subroutine cali_begin_phase

  subroutine cali_end_phase(name)
    character(*), intent(in) :: name
    call cali_end_region(name)
  end subroutine cali_end_phase

  subroutine cali_set_global_int_byname(name, val)
    character(*), intent(in) :: name
    integer(c_int), intent(in) :: val
    call c_global_int(c_text(name), val)
  end subroutine cali_set_global_int_byname

  subroutine cali_set_global_double_byname(name, val)
    character(*), intent(in) :: name
    real(c_double), intent(in) :: val
    call c_global_double(c_text(name), val)
  end subroutine cali_set_global_double_byname

  subroutine cali_set_global_string_byname(name, val)
    character(*), intent(in) :: name, val
    call c_global_string(c_text(name), c_text(val))
  end subroutine cali_set_global_string_byname

  integer(cali_id_t) function cali_create_attribute(name, type, prop)
    character(*), intent(in) :: name
    integer(c_int), intent(in) :: type, prop
    cali_create_attribute = c_create(c_text(name), type, prop)
  end function cali_create_attribute

  integer(cali_id_t) function cali_find_attribute(name)
    character(*), intent(in) :: name
    cali_find_attribute = c_find(c_text(name))
  end function cali_find_attribute

  integer(cali_id_t) function cali_make_loop_iteration_attribute(name)
    character(*), intent(in) :: name
    cali_make_loop_iteration_attribute = c_iterations(c_text(name))
  end function cali_make_loop_iteration_attribute

  subroutine cali_begin_string(attr_id, val)
    integer(cali_id_t), intent(in) :: attr_id
    character(*), intent(in) :: val
    call c_begin_string(attr_id, c_text(val))
  end subroutine cali_begin_string

  subroutine cali_begin_int_byname(attr_name, val)
    character(*), intent(in) :: attr_name
    integer(c_int), intent(in) :: val
    call cali_begin_int(cali_create_attribute(attr_name, cali_type_int, cali_attr_default), val)
  end subroutine cali_begin_int_byname

  subroutine cali_begin_string_byname(attr_name, val)
    character(*), intent(in) :: attr_name, val
    call annotation_begin_string(Annotation_new(attr_name), val)
  end subroutine cali_begin_string_byname

  subroutine cali_end_byname(attr_name)
    character(*), intent(in) :: attr_name
    call annotation_end(Annotation_new(attr_name))
  end subroutine cali_end_byname

  type(ScopeAnnotation) function ScopeAnnotation_begin(name) result(scope)
    character(*), intent(in) :: name
    allocate (scope%name, source=trim(name))
    call cali_begin_region(name)
  end function ScopeAnnotation_begin

  subroutine ScopeAnnotation_end(obj)
    class(ScopeAnnotation), intent(inout) :: obj
    if (.not. allocated(obj%name)) return
    call cali_end_region(obj%name)
    deallocate (obj%name)
  end subroutine ScopeAnnotation_end

  type(Annotation) function Annotation_new(key)
    character(*), intent(in) :: key
    Annotation_new = Annotation_new_with_properties(key, cali_attr_default)
  end function Annotation_new

  type(Annotation) function Annotation_new_with_properties(key, properties) result(made)
    character(*), intent(in) :: key
    integer(c_int), intent(in) :: properties
    made%attribute = cali_create_attribute(key, cali_type_string, properties)
  end function Annotation_new_with_properties

  subroutine Annotation_delete(obj)
    class(Annotation), intent(inout) :: obj
    obj%attribute = -1
  end subroutine Annotation_delete

  subroutine annotation_begin_int(obj, val)
    class(Annotation), intent(in) :: obj
    integer(c_int), intent(in) :: val
    call cali_begin_int(obj%attribute, val)
  end subroutine annotation_begin_int

  subroutine annotation_begin_string(obj, val)
    class(Annotation), intent(in) :: obj
    character(*), intent(in) :: val
    call cali_begin_string(obj%attribute, val)
  end subroutine annotation_begin_string

  subroutine annotation_set_int(obj, val)
    class(Annotation), intent(in) :: obj
    integer(c_int), intent(in) :: val
    call c_set_int(obj%attribute, val)
  end subroutine annotation_set_int

  subroutine annotation_set_string(obj, val)
    class(Annotation), intent(in) :: obj
    character(*), intent(in) :: val
    call c_set_string(obj%attribute, c_text(val))
  end subroutine annotation_set_string

  subroutine annotation_end(obj)
    class(Annotation), intent(in) :: obj
    call cali_end(obj%attribute)
  end subroutine annotation_end

  type(ConfigManager) function ConfigManager_new() result(made)
    type(c_ptr) :: same
    same = c_new(made%manager)
  end function ConfigManager_new

  subroutine ConfigManager_delete(obj)
    class(ConfigManager), intent(inout) :: obj
    call c_delete(obj%manager)
  end subroutine ConfigManager_delete

  subroutine manager_set_default(obj, option, val)
    class(ConfigManager), intent(in) :: obj
    character(*), intent(in) :: option, val
    call manager_set_default_for(obj, "", option, val)
  end subroutine manager_set_default

  subroutine manager_set_default_for(obj, config, option, val)
    class(ConfigManager), intent(in) :: obj
    character(*), intent(in) :: config, option, val
    call c_set_default(obj%manager, c_text(config), c_text(option), c_text(val))
  end subroutine manager_set_default_for

  subroutine manager_add(obj, config)
    class(ConfigManager), intent(in) :: obj
    character(*), intent(in) :: config
    call c_add(obj%manager, c_text(config))
  end subroutine manager_add

  logical function manager_error(obj)
    class(ConfigManager), intent(in) :: obj
    manager_error = c_error(obj%manager)
  end function manager_error

  function manager_error_msg(obj) result(message)
    class(ConfigManager), intent(in) :: obj
    character(:), allocatable :: message
    type(owned_text) :: owned
    character(kind=c_char), pointer :: characters(:)

    call c_error_msg(obj%manager, owned)
    call c_f_pointer(owned%text, characters, [owned%length])
    allocate (character(owned%length) :: message)
    message(:) = transfer(characters, message)
    call c_release(owned%memory)
  end function manager_error_msg

  subroutine manager_start(obj)
    class(ConfigManager), intent(in) :: obj
    call c_start(obj%manager)
  end subroutine manager_start

  subroutine manager_stop(obj)
    class(ConfigManager), intent(in) :: obj
    call c_stop(obj%manager)
  end subroutine manager_stop

  subroutine manager_flush(obj)
    class(ConfigManager), intent(in) :: obj
    call c_flush(obj%manager)
  end subroutine manager_flush

  logical function manager_associated(obj)
    class(ConfigManager), intent(in) :: obj
    manager_associated = c_associated(obj%manager%address)
  end function manager_associated

  type(BufferedRegionProfile) function BufferedRegionProfile_new() result(made)
    call c_profile_new(made%profile)
  end function BufferedRegionProfile_new

  subroutine BufferedRegionProfile_delete(obj)
    class(BufferedRegionProfile), intent(inout) :: obj
    call c_profile_delete(obj%profile)
  end subroutine BufferedRegionProfile_delete

  subroutine profile_start(obj)
    class(BufferedRegionProfile), intent(in) :: obj
    call c_profile_start(obj%profile)
  end subroutine profile_start

  subroutine profile_stop(obj)
    class(BufferedRegionProfile), intent(in) :: obj
    call c_profile_stop(obj%profile)
  end subroutine profile_stop

  subroutine profile_clear(obj)
    class(BufferedRegionProfile), intent(in) :: obj
    call c_profile_clear(obj%profile)
  end subroutine profile_clear

  subroutine profile_fetch(obj, is_inclusive, region_type)
    class(BufferedRegionProfile), intent(inout) :: obj
    logical(c_bool), intent(in) :: is_inclusive
    character(*), intent(in), optional :: region_type
    if (present(region_type)) then
      call c_profile_fetch(obj%profile, c_text(region_type), is_inclusive, obj%totals)
    else
      call c_profile_fetch(obj%profile, c_text(""), is_inclusive, obj%totals)
    end if
  end subroutine profile_fetch

  subroutine profile_fetch_exclusive(obj, region_type)
    class(BufferedRegionProfile), intent(inout) :: obj
    character(*), intent(in), optional :: region_type
    call profile_fetch(obj, .false._c_bool, region_type)
  end subroutine profile_fetch_exclusive

  subroutine profile_fetch_inclusive(obj, region_type)
    class(BufferedRegionProfile), intent(inout) :: obj
    character(*), intent(in), optional :: region_type
    call profile_fetch(obj, .true._c_bool, region_type)
  end subroutine profile_fetch_inclusive

  real(c_double) function profile_region_time(obj, region) result(seconds)
    class(BufferedRegionProfile), intent(in) :: obj
    character(*), intent(in) :: region
    seconds = c_profile_time(obj%profile, c_text(region))
  end function profile_region_time

  real(c_double) function profile_total_region_time(obj) result(seconds)
    class(BufferedRegionProfile), intent(in) :: obj
    seconds = obj%totals(1)
  end function profile_total_region_time

  real(c_double) function profile_total_profiling_time(obj) result(seconds)
    class(BufferedRegionProfile), intent(in) :: obj
    seconds = obj%totals(2)
  end function profile_total_profiling_time

end module caliper_mod
