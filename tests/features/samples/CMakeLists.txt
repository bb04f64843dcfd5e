# One program with annotations, and the same without them for `ranklap run`.
ranklap_add_program(sampled SOURCES sampled.cpp LINK ranklap_prebuilt_pmpi MPI ASAN TSAN)
ranklap_add_program(sampled_plain SOURCES sampled.cpp LINK ranklap::annotate MPI)
target_compile_definitions(sampled_plain PRIVATE RANKLAP_DISABLE)
foreach(program sampled sampled_plain)
  target_compile_options(${program} PRIVATE -O1 -g)
  target_compile_definitions(${program} PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
endforeach()

ranklap_add_program(callers SOURCES callers.cpp LINK ranklap_prebuilt_pmpi MPI::MPI_CXX ASAN TSAN)
ranklap_add_program(callers_plain SOURCES callers.cpp
  LINK ranklap::annotate ${CMAKE_DL_LIBS} MPI::MPI_CXX $<TARGET_NAME_IF_EXISTS:yield_when_idle>)
target_compile_definitions(callers_plain PRIVATE RANKLAP_DISABLE)
foreach(program callers callers_plain)
  target_compile_options(${program} PRIVATE -O2 -g -fomit-frame-pointer)
  target_compile_definitions(${program} PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
endforeach()
