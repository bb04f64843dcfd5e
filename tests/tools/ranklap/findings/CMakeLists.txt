ranklap_add_program(slow_runs SOURCES slow_runs.cpp LINK ranklap_prebuilt_pmpi MPI)
