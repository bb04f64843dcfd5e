ranklap_add_program(nvtx_switching SOURCES nvtx_switching.cpp LINK ranklap::ranklap)
