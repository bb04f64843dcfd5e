# The test harness. Each folder here declares its own tests with the functions below, and every
# test_*.py becomes a test by itself. docs/development.md explains how to add one.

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
    bench channels cluster collective compat config examples features/samples features/watchdog fuzz
    mpi output package profile python record runtime scale sources tools/preload
    tools/ranklap/findings tools/ranklap/verbs tools/ranklap/verdict)
  add_subdirectory(${folder})
endforeach()

# The builds for the other MPIs use build/main's copies of these.
add_custom_target(lent_programs)
add_dependencies(lent_programs ranklap_command ranklap_library ranklap_preload)

# A variant runs a file only if it can hold tests for it; conftest.py picks those out.
set(mention_main ".")
set(mention_mpi "mpirun|mark\\.mpi")
set(mention_asan "mark\\.asan")
set(mention_tsan "mark\\.tsan")
file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.py)
list(FILTER scripts EXCLUDE REGEX "^cluster/") # `tools/dev cluster` runs these.
# These take longest, so they start first. Otherwise one of them would be left running alone.
set(longest "command_page|test_package|older_release|other_abis|compat_builds|test_prebuilt")
string(APPEND longest "|test_deadline|test_jobs|test_mpi_calls|test_watchdog|test_outcomes")
string(APPEND longest "|test_oldest_tools|test_other_compilers")
foreach(script IN LISTS scripts)
  file(STRINGS ${script} mentions REGEX "${mention_${RANKLAP_VARIANT}}" LIMIT_COUNT 1)
  if(NOT mentions STREQUAL "")
    add_test(NAME ${script} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
      COMMAND ${RANKLAP_PYTHON} -m pytest tests/${script} --build=${PROJECT_BINARY_DIR})
    # Each command in a test has a shorter limit. This one is for the long versions of --full.
    set_tests_properties(${script} PROPERTIES TIMEOUT 3600)
    if(script MATCHES "${longest}")
      set_tests_properties(${script} PROPERTIES COST 1000)
    endif()
  endif()
endforeach()

configure_file(support/build.json.in ${PROJECT_BINARY_DIR}/build.json @ONLY)
