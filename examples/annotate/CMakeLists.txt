ranklap_add_program(annotate SOURCES annotate.cpp LINK ranklap::ranklap)
