# Other timers, where they are installed.
find_package(Tracy QUIET HINTS $ENV{RANKLAP_DEV_PREFIX})
if(Tracy_FOUND)
  ranklap_add_benchmark(bench_peer_tracy SOURCES peer_tracy.cpp LINK ranklap_headers Tracy::TracyClient)
  # Its client finds the program's socket(), and brings a C++ library of its own.
  set_target_properties(bench_peer_tracy PROPERTIES ENABLE_EXPORTS TRUE)
  target_link_options(bench_peer_tracy PRIVATE LINKER:--allow-shlib-undefined)
endif()

find_path(TEUCHOS_INCLUDE_DIR Teuchos_StackedTimer.hpp PATH_SUFFIXES trilinos)
if(TEUCHOS_INCLUDE_DIR)
  ranklap_add_benchmark(bench_peer_teuchos SOURCES peer_teuchos.cpp
    LINK ranklap_headers MPI::MPI_CXX trilinos_teuchoscomm trilinos_teuchoscore trilinos_kokkoscore)
  target_include_directories(bench_peer_teuchos SYSTEM PRIVATE ${TEUCHOS_INCLUDE_DIR})
endif()

find_package(caliper QUIET)
if(caliper_FOUND AND NOT caliper_DIR MATCHES "/as-caliper/") # That one would be ranklap itself.
  ranklap_add_benchmark(bench_peer_caliper SOURCES peer_caliper.cpp LINK ranklap_headers caliper)
else() # Built against ranklap's own Caliper headers, so that the file is checked; never run.
  ranklap_add_benchmark(peer_caliper_checked SOURCES peer_caliper.cpp
    LINK ranklap_headers $<TARGET_NAME_IF_EXISTS:ranklap::caliper>)
endif()
