include_guard()

# Compiles a target for MPI without linking it. For that, tools/preload/late_mpi.hpp needs the name
# of each PMPI function that the headers use.
function(ranklap_compile_for_late_mpi target)
  file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/ranklap/mpi/*.hpp
    ${PROJECT_SOURCE_DIR}/src/pmpi/*.hpp)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
  set(names "")
  foreach(header IN LISTS headers)
    file(READ ${header} text)
    string(REGEX MATCHALL "PMPI_[A-Z][a-z0-9_]+" found "${text}")
    list(APPEND names ${found})
  endforeach()
  list(REMOVE_DUPLICATES names)
  list(SORT names)
  list(TRANSFORM names REPLACE "(.+)" "#ifndef \\1\n#define \\1 RANKLAP_LATE(\\1)\n#endif\n")
  list(JOIN names "" definitions)
  set(folder ${PROJECT_BINARY_DIR}/late_mpi)
  file(CONFIGURE OUTPUT ${folder}/late_mpi_names.inc CONTENT "@definitions@" @ONLY)

  target_include_directories(${target} SYSTEM PRIVATE ${folder}
    $<TARGET_PROPERTY:MPI::MPI_CXX,INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_definitions(${target} PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  # tools/preload/wrapper_symbols.hpp takes the number of symbols from the older kind of hash table.
  target_link_options(${target} PRIVATE LINKER:--hash-style=both)
endfunction()
