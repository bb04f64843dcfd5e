# Builds libcaliper, and installs it in as-caliper/, which is laid out as Caliper's own prefix is.

set(headers ${PROJECT_SOURCE_DIR}/include/ranklap/compat/caliper)
set(sources ${PROJECT_SOURCE_DIR}/src/caliper)
file(STRINGS ${headers}/caliper-config.h caliper_version REGEX "CALIPER_VERSION \"")
string(REGEX MATCH "[0-9.]+" caliper_version "${caliper_version}")

# The library holds the runtime itself, so that as-caliper/ works without the rest of the package.
add_library(ranklap_as_caliper SHARED
  ${sources}/controllers.cpp ${sources}/managers.cpp ${sources}/regions.cpp ${sources}/settings.cpp)
target_link_libraries(ranklap_as_caliper PRIVATE ranklap::annotate ranklap_runtime_object)
target_compile_definitions(ranklap_as_caliper PRIVATE
  RANKLAP_SEPARATE_RUNTIME RANKLAP_DETAIL_LIBCALIPER)
target_include_directories(ranklap_as_caliper INTERFACE ${headers}/..)
target_link_options(ranklap_as_caliper PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
ranklap_own_target(ranklap_as_caliper MPI)
# Caliper's classes have other layouts, so a program that was linked with Caliper itself must never
# load this. Hence the name; libcaliper.so is a link to it, and serves the linker.
set_target_properties(ranklap_as_caliper PROPERTIES
  OUTPUT_NAME ranklap-caliper
  SOVERSION 1
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_property(SOURCE ${sources}/regions.cpp PROPERTY COMPILE_OPTIONS -O2 -fno-plt)

if(TARGET ranklap::mpi)
  include(${PROJECT_SOURCE_DIR}/cmake/LateMpi.cmake)
  ranklap_compile_for_late_mpi(ranklap_as_caliper)
  target_sources(ranklap_as_caliper PRIVATE mpi_wrappers.cpp)
  set_property(SOURCE mpi_wrappers.cpp PROPERTY COMPILE_OPTIONS -fno-lto) # LTO loses .symver.
  set_property(SOURCE ${sources}/controllers.cpp ${sources}/managers.cpp
    PROPERTY COMPILE_OPTIONS -include ${PROJECT_SOURCE_DIR}/tools/preload/late_mpi.hpp)
  set(left_out "")
else()
  target_compile_definitions(ranklap_as_caliper PRIVATE RANKLAP_NO_MPI)
  set(left_out REGEX "cali-mpi|MpiChannelManager|CollectiveOutputChannel|Communicator" EXCLUDE)
endif()

if(CMAKE_Fortran_COMPILER_LOADED)
  set(module_source ${PROJECT_SOURCE_DIR}/src/fortran/caliper_mod.f90)
  target_sources(ranklap_as_caliper PRIVATE ${module_source})
  set_property(SOURCE ${module_source} PROPERTY COMPILE_OPTIONS -O2)
  set_target_properties(ranklap_as_caliper PROPERTIES
    Fortran_MODULE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/fortran)
else()
  message(STATUS "ranklap: as-caliper/ has no caliper_mod: no Fortran compiler was found")
endif()

if(NOT RANKLAP_INSTALL)
  return()
endif()

include(CMakePackageConfigHelpers)
write_basic_package_version_file(caliper-config-version.cmake
  VERSION ${caliper_version} COMPATIBILITY SameMajorVersion)
configure_file(caliper.pc.in caliper.pc @ONLY)

# Builds look for Caliper's files under each of these names.
set(links ${CMAKE_CURRENT_BINARY_DIR}/links)
file(MAKE_DIRECTORY ${links}/lib)
file(CREATE_LINK libranklap-caliper.so.1 ${links}/lib/libcaliper.so SYMBOLIC)
file(CREATE_LINK libranklap-caliper.so.1 ${links}/lib/libcaliper-mpi.so SYMBOLIC)
file(CREATE_LINK lib ${links}/lib64 SYMBOLIC)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME as-caliper)
install(TARGETS ranklap_as_caliper LIBRARY DESTINATION as-caliper/lib NAMELINK_SKIP)
install(DIRECTORY ${links}/ DESTINATION as-caliper)
install(DIRECTORY ${headers} DESTINATION as-caliper/include ${left_out})
if(CMAKE_Fortran_COMPILER_LOADED)
  install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/fortran DESTINATION as-caliper/include/caliper)
endif()
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/caliper.pc DESTINATION as-caliper/lib/pkgconfig)
foreach(folder lib share)
  install(FILES caliper-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/caliper-config-version.cmake
    DESTINATION as-caliper/${folder}/cmake/caliper)
endforeach()
