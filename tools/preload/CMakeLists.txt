add_library(ranklap_preload MODULE preload.cpp)
set_target_properties(ranklap_preload PROPERTIES
  OUTPUT_NAME ranklap-preload
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# The library holds the runtime itself, so that this one file is all that `ranklap run` needs.
target_link_libraries(ranklap_preload PRIVATE ranklap::annotate ranklap_runtime_object)
target_compile_definitions(ranklap_preload PRIVATE RANKLAP_SEPARATE_RUNTIME)
# Every process of a site may load the library, so it holds and needs no more than it uses. Its calls
# are bound at load, since binding one later takes kilobytes of a stack that may be nearly full.
target_link_options(ranklap_preload PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LINKER:--as-needed,--gc-sections,-z,now)
ranklap_own_target(ranklap_preload MPI)

# A process has one libstdc++.so.6 and one libgcc_s.so.1, and gets them from whoever asks first. If
# this library asked, a library of the program's that needs newer ones would not load.
include(CheckCXXSourceCompiles)
set(private_cxx_library -static-libstdc++ -static-libgcc)
set(CMAKE_REQUIRED_LINK_OPTIONS ${private_cxx_library} -shared)
set(CMAKE_REQUIRED_FLAGS -fPIC)
check_cxx_source_compiles([[
  #include <string>
  int main(int count, char**) { return std::stoi(std::to_string(count)); }]]
  RANKLAP_HAS_STATIC_CXX_LIBRARY)
if(RANKLAP_HAS_STATIC_CXX_LIBRARY)
  target_sources(ranklap_preload PRIVATE unwinding.cpp)
  set_property(SOURCE unwinding.cpp PROPERTY COMPILE_OPTIONS -fno-lto) # LTO loses --wrap.
  set(wrapped __gxx_personality_v0 _Unwind_GetLanguageSpecificData _Unwind_GetRegionStart
    _Unwind_GetIPInfo _Unwind_SetGR _Unwind_SetIP _Unwind_Resume)
  list(TRANSFORM wrapped PREPEND LINKER:--wrap=)
  target_link_options(ranklap_preload PRIVATE ${private_cxx_library} ${wrapped})
else()
  unset(RANKLAP_HAS_STATIC_CXX_LIBRARY CACHE) # The next run of CMake looks again.
  message(WARNING "${CMAKE_CXX_COMPILER} has no static C++ library (libstdc++.a), so ranklap's "
    "preload library will load the shared one. A program that needs a newer libstdc++ will then "
    "not start under it. Install the static library (on RHEL, the package libstdc++-static) and "
    "run CMake again, above all before preloading ranklap for a whole site.")
endif()

if(TARGET ranklap::mpi)
  include(${PROJECT_SOURCE_DIR}/cmake/LateMpi.cmake)
  ranklap_compile_for_late_mpi(ranklap_preload)
  target_compile_definitions(ranklap_preload PRIVATE RANKLAP_PRELOAD_HAS_MPI)
endif()

if(RANKLAP_INSTALL)
  install(TARGETS ranklap_preload DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
