# Builds the Python package in lib/python/ranklap, where PYTHONPATH finds it in the build folder as
# in the installation. pip builds only this, through scikit-build-core, which sets SKBUILD.
option(RANKLAP_BUILD_PYTHON "Build and install the Python package" ${RANKLAP_BUILD_LIBRARY})
if(NOT RANKLAP_BUILD_PYTHON OR NOT TARGET ranklap_runtime_object)
  return()
endif()
find_package(Python3 3.10 QUIET COMPONENTS Interpreter Development.Module)
if(NOT Python3_FOUND)
  set(level STATUS)
  if(SKBUILD)
    set(level FATAL_ERROR)
  endif()
  message(${level} "ranklap: no Python package in this build: it needs Python 3.10 or later with "
    "its headers (Debian: python3-dev)")
  return()
endif()

set(python_sources ${PROJECT_SOURCE_DIR}/src/python)
set(python_package ${PROJECT_BINARY_DIR}/lib/python/ranklap)

# The module holds the runtime itself, so that the package's folder is all that Python needs.
add_library(ranklap_python MODULE ${python_sources}/module.cpp)
target_link_libraries(ranklap_python
  PRIVATE ranklap::annotate ranklap_runtime_object Python3::Module)
target_compile_definitions(ranklap_python PRIVATE RANKLAP_SEPARATE_RUNTIME
  Py_LIMITED_API=0x030A0000 RANKLAP_PYTHON_VERSION="${PROJECT_VERSION}")
target_compile_options(ranklap_python PRIVATE -O2) # A region costs the same in every build type.
target_link_options(ranklap_python PRIVATE LINKER:--version-script=${python_sources}/exports.map)
ranklap_own_target(ranklap_python MPI)
set_target_properties(ranklap_python PROPERTIES
  PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so
  LIBRARY_OUTPUT_DIRECTORY $<1:${python_package}> # The $<1:> keeps a configuration's name out of it.
  CXX_VISIBILITY_PRESET hidden
  LINK_DEPENDS ${python_sources}/exports.map)
if(TARGET ranklap::mpi)
  include(${PROJECT_SOURCE_DIR}/cmake/LateMpi.cmake)
  ranklap_compile_for_late_mpi(ranklap_python)
  target_compile_definitions(ranklap_python PRIVATE RANKLAP_PYTHON_HAS_MPI)
endif()

foreach(file __init__.py _function.py _managers.py _metadata.py _native.pyi _process.py py.typed)
  add_custom_command(OUTPUT ${python_package}/${file} DEPENDS ${python_sources}/ranklap/${file}
    COMMAND ${CMAKE_COMMAND} -E copy ${python_sources}/ranklap/${file} ${python_package}/${file})
  target_sources(ranklap_python PRIVATE ${python_package}/${file})
  if(RANKLAP_INSTALL)
    install(FILES ${python_package}/${file} DESTINATION lib/python/ranklap OPTIONAL)
  endif()
endforeach()
if(SKBUILD)
  install(TARGETS ranklap_python DESTINATION ranklap)
elseif(RANKLAP_INSTALL)
  install(TARGETS ranklap_python DESTINATION lib/python/ranklap OPTIONAL)
endif()
