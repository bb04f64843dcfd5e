! Written against caliper_mod alone. usage: caliper_mod_cases [CONFIG]
program caliper_mod_cases
  use caliper_mod
  implicit none
  type(ConfigManager) :: channels
  type(ScopeAnnotation) :: scope
  type(Annotation) :: stage
  type(BufferedRegionProfile) :: times
  character(256) :: config, name
  integer(cali_id_t) :: loop, iterations
  integer :: i

  call cali_init()
  call get_command_argument(1, config)
  channels = ConfigManager_new()
  call channels%set_default_parameter("output", "default.json")
  call channels%add(config)
  if (channels%error()) print "(3a)", "[", channels%error_msg(), "]"
  call channels%start

  times = BufferedRegionProfile_new()
  call times%start()
  scope = ScopeAnnotation_begin("main")
  name = "set-up"
  call cali_begin_phase(name)
  call cali_end_phase("set-up")

  loop = cali_find_attribute("loop")
  iterations = cali_make_loop_iteration_attribute("steps")
  call cali_begin_string(loop, "steps")
  do i = 1, 3
    call cali_begin_int(iterations, i)
    name = "solve"
    call cali_begin_region("solve")
    call cali_end_region(name)
    call cali_end(iterations)
  end do
  call cali_end(loop)

  stage = Annotation_new("stage")
  call stage%begin("read")
  call stage%set("write")
  call cali_end_byname("stage")
  call stage%delete()
  call scope%end()

  call times%stop()
  call times%fetch_inclusive_region_times()
  if (times%region_time(name) <= 0 .or. times%region_time("absent") > 0) error stop 1
  if (times%region_time("main") <= times%region_time("steps")) error stop 2
  if (times%total_profiling_time() <= times%total_region_time()) error stop 3
  call times%fetch_exclusive_region_times("phase")
  if (times%region_time("main") > 0 .or. times%region_time("set-up") <= 0) error stop 4
  call times%clear()
  call times%fetch_exclusive_region_times()
  if (times%total_region_time() > 0) error stop 5
  call BufferedRegionProfile_delete(times)
  call times%start()
  call times%stop()
  call times%clear()
  call times%fetch_inclusive_region_times()
  if (times%region_time("main") > 0) error stop 6
  call times%delete()

  call cali_set_global_string_byname("last", name)
  call cali_set_global_int_byname("steps", 3)
  call cali_set_global_double_byname("dt", 0.25d0)
  call channels%flush
  call ConfigManager_delete(channels)
end program caliper_mod_cases
