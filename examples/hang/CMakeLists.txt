if(TARGET ranklap::mpi)
  ranklap_add_program(hang SOURCES hang.cpp LINK ranklap::mpi MPI)
  # These two know nothing of ranklap. With -g, their stacks have files and lines.
  foreach(name deadlock slow_write)
    ranklap_add_program(${name} SOURCES ${name}.cpp MPI)
    target_compile_options(${name} PRIVATE -g)
  endforeach()
endif()
