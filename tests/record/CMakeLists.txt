ranklap_add_program(clock_check SOURCES clock_check.cpp LINK ranklap_headers)
