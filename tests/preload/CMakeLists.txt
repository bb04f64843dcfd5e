# Programs that know nothing of ranklap.
if(RANKLAP_NVTX_INCLUDE_DIR)
  ranklap_add_program(nvtx_ranges SOURCES nvtx_ranges.cpp
    LINK ranklap::nvtx_headers Threads::Threads ${CMAKE_DL_LIBS})
endif()
