# The test harness. Each folder here declares its programs with the functions below, and the end of
# this file lists the pytest files. docs/development.md explains how to add a test.

find_package(doctest REQUIRED)
find_package(MPI REQUIRED COMPONENTS CXX)
# The system's Python comes first: it is the one that sees the system's pytest.
find_program(RANKLAP_PYTHON python3 HINTS /usr/bin REQUIRED)

# How any test starts a job: as root if need be, with more ranks than cores, and without spinning
# while it waits. MPICH needs no permission for the first two, and ignores these variables.
set(mpi_environment
  OMPI_ALLOW_RUN_AS_ROOT=1
  OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  OMPI_MCA_rmaps_base_oversubscribe=1
  OMPI_MCA_hwloc_base_binding_policy=none
  OMPI_MCA_mpi_yield_when_idle=1
  OMPI_MCA_pml=ob1
  OMPI_MCA_btl=self,vader
  OMPI_MCA_btl_vader_single_copy_mechanism=none
  PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
  ASAN_OPTIONS=detect_leaks=0) # MPI libraries keep memory past MPI_Finalize.

add_library(yield_when_idle OBJECT EXCLUDE_FROM_ALL support/yield_when_idle.cpp)
target_link_libraries(yield_when_idle PUBLIC ${CMAKE_DL_LIBS})
ranklap_own_target(yield_when_idle)

add_library(doctest_runner STATIC EXCLUDE_FROM_ALL support/doctest_runner.cpp)
target_link_libraries(doctest_runner PUBLIC doctest::doctest)
target_compile_definitions(doctest_runner PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_include_directories(doctest_runner INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
ranklap_own_target(doctest_runner)

add_library(doctest_main STATIC EXCLUDE_FROM_ALL support/doctest_main.cpp)
target_link_libraries(doctest_main PUBLIC doctest_runner)
ranklap_own_target(doctest_main)

add_library(doctest_mpi_main STATIC EXCLUDE_FROM_ALL support/doctest_mpi_main.cpp)
target_link_libraries(doctest_mpi_main PUBLIC doctest_runner MPI::MPI_CXX)
ranklap_own_target(doctest_mpi_main)

# ranklap_add_doctest(<name> SOURCES <file>... [LINK <target>...] [TIMEOUT <seconds>] [NO_TSAN])
function(ranklap_add_doctest name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "NO_TSAN" "TIMEOUT" "SOURCES;LINK")
  set(tags ASAN)
  if(NOT arg_NO_TSAN)
    list(APPEND tags TSAN)
  endif()
  if(NOT arg_TIMEOUT)
    set(arg_TIMEOUT 120)
  endif()
  ranklap_add_program(${name} ${tags} ${arg_UNPARSED_ARGUMENTS} SOURCES ${arg_SOURCES}
    LINK doctest_main ranklap_headers ${arg_LINK})
  ranklap_in_variant(taken ${tags})
  if(RANKLAP_VARIANT STREQUAL "main") # The asan build runs the same cases, and checks more.
    set_target_properties(${name} PROPERTIES EXCLUDE_FROM_ALL TRUE)
  elseif(taken)
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES TIMEOUT ${arg_TIMEOUT})
  endif()
endfunction()

# ranklap_add_mpi_doctest(<name> SOURCES <file>... RANKS <count>... TIMEOUT <seconds> [LINK ...])
function(ranklap_add_mpi_doctest name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "TIMEOUT" "SOURCES;LINK;RANKS")
  if(NOT arg_RANKS OR NOT arg_TIMEOUT)
    message(FATAL_ERROR "The MPI test ${name} needs RANKS and TIMEOUT.")
  endif()
  ranklap_add_program(${name} MPI ASAN SOURCES ${arg_SOURCES}
    LINK doctest_mpi_main ranklap::mpi ${arg_LINK})
  ranklap_in_variant(taken MPI ASAN)
  if(taken)
    foreach(ranks IN LISTS arg_RANKS)
      add_test(NAME ${name}.${ranks}
        COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:${name}>)
      set_tests_properties(${name}.${ranks} PROPERTIES
        TIMEOUT ${arg_TIMEOUT} ENVIRONMENT "${mpi_environment}")
    endforeach()
  endif()
endfunction()

# ranklap_add_benchmark(<name> SOURCES <file>... ...), with the arguments of ranklap_add_program.
function(ranklap_add_benchmark name)
  ranklap_add_program(${name} ${ARGN})
  target_compile_options(${name} PRIVATE -O2)
endfunction()

# Every header and what it needs, with no shipped source: for tests of one layer.
add_library(ranklap_headers INTERFACE)
target_link_libraries(ranklap_headers INTERFACE ranklap::annotate Threads::Threads)
target_include_directories(ranklap_headers SYSTEM INTERFACE ${RANKLAP_NVTX_INCLUDE_DIR})

foreach(folder IN ITEMS
    bench bridges channels cluster collective compat config drills examples features/samples features/watchdog fuzz
    mpi output package profile python record runtime scale sources tools/preload
    tools/ranklap/findings tools/ranklap/verbs tools/ranklap/verdict)
  add_subdirectory(${folder})
endforeach()

# The builds for the other MPIs use build/main's copies of these.
add_custom_target(lent_programs)
add_dependencies(lent_programs ranklap_command ranklap_library ranklap_preload)

# ranklap_add_script(<file> [MPI] [ASAN] [TSAN] [LONG] [ALONE] [AFTER <file>])
# The main build runs every file, and the tags name the other builds that have tests in it.
# test_lists.py checks them. LONG files start first, so that none is left running alone.
# A file that starts AFTER another finds in ccache what that one has compiled. Nothing runs beside
# a file that needs the cores ALONE.
function(ranklap_add_script file)
  cmake_parse_arguments(PARSE_ARGV 1 arg "LONG;ALONE" "AFTER" "")
  string(JOIN " " line ${file} ${arg_UNPARSED_ARGUMENTS})
  file(APPEND ${CMAKE_CURRENT_BINARY_DIR}/scripts.txt "${line}\n")
  ranklap_in_variant(taken ${arg_UNPARSED_ARGUMENTS})
  if(NOT taken)
    return()
  endif()
  add_test(NAME ${file} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMAND ${RANKLAP_PYTHON} -m pytest tests/${file} --build=${PROJECT_BINARY_DIR})
  # Each command in a test has a shorter limit. This one is for the long versions of --full.
  set_tests_properties(${file} PROPERTIES TIMEOUT 3600 DEPENDS "${arg_AFTER}")
  if(arg_ALONE)
    set_tests_properties(${file} PROPERTIES RUN_SERIAL TRUE LABELS alone)
  endif()
  if(arg_LONG)
    set_tests_properties(${file} PROPERTIES COST 1000)
  endif()
endfunction()

# `tools/dev cluster` runs the files of cluster/.
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/scripts.txt "")
ranklap_add_script(bridges/test_drhook.py)
ranklap_add_script(bridges/test_esmf.py MPI)
ranklap_add_script(bridges/test_gptl.py)
ranklap_add_script(bridges/test_petsc.py MPI)
ranklap_add_script(channels/test_nvtx_limits.py MPI)
ranklap_add_script(compat/test_as_caliper.py MPI)
ranklap_add_script(compat/test_c_and_fortran.py MPI)
ranklap_add_script(compat/test_cali_config.py MPI)
ranklap_add_script(compat/test_caliper.py)
ranklap_add_script(compat/test_caliper_application.py MPI)
ranklap_add_script(compat/test_caliper_jobs.py MPI)
ranklap_add_script(compat/test_compat_builds.py LONG AFTER package/test_package.py)
ranklap_add_script(compile/test_command_layers.py)
ranklap_add_script(compile/test_compile.py LONG)
ranklap_add_script(compile/test_docs.py)
ranklap_add_script(compile/test_kernel_names.py)
ranklap_add_script(drills/test_slow_drill.py ALONE)
ranklap_add_script(drills/test_verdict_drill.py MPI)
ranklap_add_script(examples/test_examples.py MPI)
ranklap_add_script(examples/test_hang_examples.py MPI)
ranklap_add_script(examples/test_nsight_systems.py MPI)
ranklap_add_script(examples/test_tutorial.py)
ranklap_add_script(features/loops/test_loop_report.py MPI ASAN TSAN)
ranklap_add_script(features/samples/test_call_sites.py MPI ASAN)
ranklap_add_script(features/samples/test_callers.py ASAN TSAN)
ranklap_add_script(features/samples/test_report_functions.py)
ranklap_add_script(features/samples/test_samples.py ASAN TSAN)
ranklap_add_script(features/test_new_source.py LONG)
ranklap_add_script(features/trace/test_event_trace.py MPI ASAN TSAN)
ranklap_add_script(features/usage/test_usage.py ASAN TSAN)
ranklap_add_script(features/watchdog/test_aarch64_stacks.py)
ranklap_add_script(features/watchdog/test_deaths.py MPI)
ranklap_add_script(features/watchdog/test_heartbeat.py MPI ASAN TSAN)
ranklap_add_script(features/watchdog/test_mpi_frames.py MPI)
ranklap_add_script(features/watchdog/test_native_stacks.py)
ranklap_add_script(features/watchdog/test_watchdog.py MPI ASAN TSAN LONG)
ranklap_add_script(features/watchdog/test_who_saves.py MPI)
ranklap_add_script(features/watchdog/test_wrapper_stacks.py MPI)
ranklap_add_script(fuzz/test_fuzz.py)
ranklap_add_script(mpi/test_coupled_world.py MPI)
ranklap_add_script(mpi/test_deadline.py MPI LONG)
ranklap_add_script(mpi/test_jobs.py MPI LONG)
ranklap_add_script(output/test_lost_outputs.py)
ranklap_add_script(package/test_earlier_programs.py LONG AFTER package/test_prebuilt.py)
ranklap_add_script(package/test_old_tools_are_named.py)
ranklap_add_script(package/test_one_state.py ASAN)
ranklap_add_script(package/test_other_abis.py LONG)
ranklap_add_script(package/test_package.py MPI LONG)
ranklap_add_script(package/test_pkg_config.py)
ranklap_add_script(package/test_prebuilt.py MPI LONG)
ranklap_add_script(package/test_python_package.py)
ranklap_add_script(profile/test_added_field.py LONG)
ranklap_add_script(python/test_python_generators.py)
ranklap_add_script(python/test_python_processes.py MPI)
ranklap_add_script(python/test_python_regions.py)
ranklap_add_script(record/test_clock.py)
ranklap_add_script(record/test_counts.py MPI ASAN)
ranklap_add_script(record/test_floating_point.py MPI)
ranklap_add_script(record/test_openmp.py ASAN)
ranklap_add_script(runtime/test_habits.py MPI)
ranklap_add_script(runtime/test_memory.py MPI ASAN TSAN)
ranklap_add_script(runtime/test_new_metrics.py)
ranklap_add_script(runtime/test_outcomes.py LONG)
ranklap_add_script(runtime/test_process.py)
ranklap_add_script(runtime/test_soak.py)
ranklap_add_script(scale/test_scale.py)
ranklap_add_script(sources/test_fortran_calls.py MPI)
ranklap_add_script(sources/test_kokkos.py)
ranklap_add_script(sources/test_mpi_calls.py MPI ASAN LONG)
ranklap_add_script(sources/test_nan.py MPI ASAN)
ranklap_add_script(sources/test_network.py MPI)
ranklap_add_script(sources/test_newer_mpi_calls.py MPI)
ranklap_add_script(sources/test_wrapped_symbols.py MPI)
ranklap_add_script(stored/test_stored_files.py)
ranklap_add_script(test_lists.py)
ranklap_add_script(toolchains/test_oldest_tools.py LONG)
ranklap_add_script(toolchains/test_other_compilers.py LONG)
ranklap_add_script(tools/preload/test_cxx_library.py)
ranklap_add_script(tools/preload/test_look_ups.py MPI)
ranklap_add_script(tools/preload/test_nvtx_tool.py)
ranklap_add_script(tools/preload/test_real_programs.py)
ranklap_add_script(tools/preload/test_run.py MPI)
ranklap_add_script(tools/preload/test_site.py MPI)
ranklap_add_script(tools/ranklap/compare/test_command_diff.py)
ranklap_add_script(tools/ranklap/compare/test_command_scale.py)
ranklap_add_script(tools/ranklap/findings/test_command_coupling.py)
ranklap_add_script(tools/ranklap/findings/test_command_delays.py)
ranklap_add_script(tools/ranklap/findings/test_command_findings.py)
ranklap_add_script(tools/ranklap/findings/test_command_network.py)
ranklap_add_script(tools/ranklap/findings/test_coupled_jobs.py MPI)
ranklap_add_script(tools/ranklap/findings/test_known_causes.py MPI)
ranklap_add_script(tools/ranklap/input/test_command_input.py)
ranklap_add_script(tools/ranklap/input/test_command_merge.py)
ranklap_add_script(tools/ranklap/input/test_launches.py)
ranklap_add_script(tools/ranklap/output/test_command_estimates.py)
ranklap_add_script(tools/ranklap/output/test_command_metrics.py)
ranklap_add_script(tools/ranklap/output/test_command_names.py)
ranklap_add_script(tools/ranklap/output/test_command_tables.py)
ranklap_add_script(tools/ranklap/page/test_command_page.py LONG)
ranklap_add_script(tools/ranklap/symbols/test_unwinding.py)
ranklap_add_script(tools/ranklap/verbs/test_command_jobs.py MPI)
ranklap_add_script(tools/ranklap/verbs/test_command_report.py)
ranklap_add_script(tools/ranklap/verbs/test_command_where.py)
ranklap_add_script(tools/ranklap/verdict/test_verdict_heartbeats.py)
ranklap_add_script(tools/ranklap/verdict/test_verdict_jobs.py MPI)
ranklap_add_script(tools/ranklap/verdict/test_verdict_mistakes.py MPI)
ranklap_add_script(tools/ranklap/verdict/test_verdict_model.py)
ranklap_add_script(tools/ranklap/verdict/test_verdict_places.py MPI)
ranklap_add_script(tools/ranklap/verdict/test_verdict_pnetcdf.py MPI)
ranklap_add_script(tools/ranklap/verdict/test_verdict_running.py MPI)

configure_file(support/build.json.in ${PROJECT_BINARY_DIR}/build.json @ONLY)
