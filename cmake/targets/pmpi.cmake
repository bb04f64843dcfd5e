# This pulls the wrappers out of a static library. A program refers to them only by MPI's symbols,
# which the linker might find in MPI's library first.
set(pull_wrappers "-Wl,-u,ranklap_pmpi_v1")
ranklap_add_target(pmpi
  DESCRIPTION "ranklap with wrappers of MPI's calls: profile.mpi and comm="
  DEPENDS mpi
  SOURCES pmpi.cpp
  LINK ${pull_wrappers}
  PKG_CONFIG_LIBS ${pull_wrappers} -Wl,--no-as-needed)

# The wrappers may define all of a program's Fortran calls, and the linker would then drop the
# libraries that they forward to.
target_link_options(ranklap_pmpi INTERFACE
  "$<$<NOT:$<STREQUAL:$<Fortran_COMPILER_ID>,>>:LINKER:--no-as-needed>")

# The project's own programs share one compiled copy.
if(TARGET ranklap::pmpi AND (RANKLAP_TESTING OR RANKLAP_BUILD_EXAMPLES))
  add_library(ranklap_prebuilt_pmpi STATIC EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/src/pmpi.cpp)
  target_link_libraries(ranklap_prebuilt_pmpi PUBLIC ranklap_mpi INTERFACE ${pull_wrappers})
  target_link_options(ranklap_prebuilt_pmpi INTERFACE LINKER:--no-as-needed)
  set_target_properties(ranklap_prebuilt_pmpi PROPERTIES
    POSITION_INDEPENDENT_CODE ON)
  ranklap_own_target(ranklap_prebuilt_pmpi)
endif()
