# It compiles a runtime of its own, so it links only the headers.
ranklap_add_program(extending SOURCES extending.cpp LINK ranklap::annotate Threads::Threads)
