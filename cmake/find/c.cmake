include(${CMAKE_CURRENT_LIST_DIR}/libraries.cmake)

if(NOT TARGET ranklap_c_library)
  ranklap_add_library(c c/managers.cpp FAST c/regions.cpp)
  ranklap_link_runtime(ranklap_c_library ranklap::mpi)
  # The check runs last, since the project may look for MPI after ranklap.
  cmake_language(DEFER DIRECTORY ${CMAKE_SOURCE_DIR} CALL ranklap_check_one_mpi)
endif()
