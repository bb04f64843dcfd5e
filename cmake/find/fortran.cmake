include(${CMAKE_CURRENT_LIST_DIR}/libraries.cmake)

if(NOT CMAKE_Fortran_COMPILER_LOADED)
  set(ranklap_missing "Fortran is not enabled. Call enable_language(Fortran) before adding ranklap")
elseif(NOT TARGET ranklap_fortran_library)
  ranklap_add_module(fortran ranklap.F90 c)
endif()
